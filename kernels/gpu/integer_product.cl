// A lane's sums for one segment of a quantised matrix. There is no barrier and no branch in it: a
// segment that is cut short repeats its last blocks against activations that are zeros.

// 32 inputs of the lane's columns.
typedef struct {
    uint4 planes[8];
    Header header;
} Run;

// How many planes a lane has in flight.
#ifndef PLANES_AHEAD
#define PLANES_AHEAD (rows == 1 ? 14 : 8)
#endif

INLINE Run load_run(int format, bool by_unit, Segment segment, uint number) {
    const Coding coding = coding_of(format);
    Run run;
    global const char* start = segment.weights + run_offset(coding, number);
    if (!has_superblocks(format)) {
        // A matrix has whole pairs of blocks, and one address for each pair spares registers.
        const uint k = min(number / 2 * 2 * block_inputs, segment.inputs - 2 * block_inputs);
        global const char* block = segment.weights + panel_bytes(format, k) +
                                   panel_bytes(format, number % 2 * block_inputs);
        run.header = load_header(coding, block, segment.index);
        start = block + run_offset(coding, 0);
    }
    if (by_unit && MATRIX_UNIT == BY_NVIDIA) {
        UNROLL for (uint i = 0; i < 2; i++) {
            run.planes[i] = unpack_stored((global const uint4*)start + segment.index,
                                          PLANE_BYTES / sizeof(uint4), coding.bits, coding.bits,
                                          LANE % 4 + 4 * i);
        }
    } else {
        load_planes(start, coding.bits, segment.index, run.planes);
    }
    return run;
}

// The sum of a group's activations.
INLINE int group_sum(int format, local const int* chunk, uint group) {
    if (!has_superblocks(format)) return ((local const struct QuantBlocks*)chunk)->sums[group];
    local const struct QuantSuperblock* in = (local const struct QuantSuperblock*)chunk;
    local const int* pairs = coding_of(format).group_inputs == 16 ? in->sums_of_16 : in->sums_of_32;
    return group % 2 == 0 ? (short)pairs[group / 2] : pairs[group / 2] >> 16;
}

// The activations that a lane multiplies.
typedef struct {
    local const int* staged;  // The first chunk of all.
    uint chunks[LANE_ROWS];   // Where each row's starts, in words.
} Staged;

// Sets the exact dot products of a group, which lies in `run`.
INLINE void set_dots(int format, uint rows, bool by_unit, const Run* run, const Staged* in,
                     uint group, int4* dots) {
    const Coding coding = coding_of(format);
    const uint quads = coding.group_inputs / 4, first = group * quads % RUN_QUADS;
    local const int* quants = in->staged + group * quads - first;
    FOR_LANE_ROWS(r)
    dots[r] = -excess_of(coding, rows == LANE_ROWS) *
              group_sum(format, in->staged + in->chunks[r], group);
    uint4 levels[RUN_QUADS];
    UNROLL_ON_GPU for (uint q = 0; q < RUN_QUADS; q++) {
        levels[q] = signed_levels(coding, rows == LANE_ROWS,
                                  by_unit && MATRIX_UNIT == BY_NVIDIA
                                      ? run->planes[q % 2]
                                      : unpack_loaded(run->planes, 1, coding.bits, coding.bits, q));
    }
#if MATRIX_UNIT
    if (by_unit) {
        add_unit_dots(levels, quants, first, quads, dots);
        return;
    }
#endif
    UNROLL_ON_GPU for (uint q = first; q < first + quads; q += 4) {
        FOR_LANE_ROWS(r) {
            const int4 four = *(local const int4*)(quants + in->chunks[r] + q);
            dots[r] = add_dots(add_dots(dots[r], levels[q], four.x), levels[q + 1], four.y);
            dots[r] = add_dots(add_dots(dots[r], levels[q + 2], four.z), levels[q + 3], four.w);
        }
    }
}

INLINE float4 add_block(Coding coding, float4 sum, int4 dots, Header header, local const int* chunk,
                        uint block) {
    local const struct QuantBlocks* in = (local const struct QuantBlocks*)chunk;
    sum = fma(convert_float4(dots), scales_of(coding, header) * in->scales[block], sum);
    if (!coding.has_minimum) return sum;
    return fma(-halves_to_floats(header.minimums),
               (float4)((float)in->sums[block] * in->scales[block]), sum);
}

INLINE float4 superblock_sum(int format, int4 dots, Header header, const uint4* factors,
                             local const int* chunk) {
    const Coding coding = coding_of(format);
    const float4 sum = convert_float4(dots) * scales_of(coding, header);
    if (!coding.has_minimum) return sum;
    int4 minimums = 0;
    UNROLL_ON_GPU for (uint g = 0; g < group_count(coding); g++) minimums +=
        factors_of(coding, factors, group_count(coding) + g) * group_sum(format, chunk, g);
    return fma(convert_float4(minimums), -halves_to_floats(header.minimums), sum);
}

// Sets `sums`, which add_segment() takes.
INLINE void sum_levels(int format, uint rows, bool by_unit, Segment segment, const Staged* in,
                       float4* sums) {
    const Coding coding = coding_of(format);
    const uint ahead = rows == LANE_ROWS ? by_unit && !has_superblocks(format)
                                         : min(PLANES_AHEAD / coding.bits, 8u);
    const uint run_groups = block_inputs / coding.group_inputs;
    Header header;
    uint4 factors[8];
    // What only the end of a superblock needs is loaded late, to spare registers.
    global const char* factor_start = segment.weights + scale_bytes(coding);
    const uint early = coding.has_minimum ? 2 : factor_planes(coding);
    if (has_superblocks(format)) load_planes(factor_start, early, segment.index, factors);
    int4 totals[LANE_ROWS], dots[LANE_ROWS];
    FOR_LANE_ROWS(r) sums[r] = 0.0f, totals[r] = 0;

    Run runs[segment_blocks];
    UNROLL_ON_GPU for (uint step = 0; step < segment_blocks + ahead; step++) {
        if (step < segment_blocks) runs[step] = load_run(format, by_unit, segment, step);
        if (step + 1 == segment_blocks && has_superblocks(format)) {
            header = load_header(coding, segment.weights, segment.index);
            load_planes(factor_start + early * PLANE_BYTES, factor_planes(coding) - early,
                        segment.index, factors + early);
        }
        if (step < ahead) continue;
#if DOTS == BY_AMD
        __builtin_amdgcn_sched_barrier(0);  // Or its compiler starts all runs at once, and spills.
#endif
        const Run* run = runs + (step - ahead);
        UNROLL_ON_GPU for (uint i = 0; i < run_groups; i++) {
            const uint group = (step - ahead) * run_groups + i;
            set_dots(format, rows, by_unit, run, in, group, dots);
            FOR_LANE_ROWS(r) {
                if (has_superblocks(format))
                    totals[r] += factors_of(coding, factors, group) * dots[r];
                else
                    sums[r] = add_block(coding, sums[r], dots[r], run->header,
                                        in->staged + in->chunks[r], group);
            }
        }
    }
    if (!has_superblocks(format)) return;
    FOR_LANE_ROWS(r)
    sums[r] = superblock_sum(format, totals[r], header, factors, in->staged + in->chunks[r]);
}

// Adds a segment's sum to that of the segments before it.
INLINE float4 add_segment(int format, float4 total, float4 sum, local const int* chunk) {
    if (!has_superblocks(format)) return total + sum;
    return fma(sum, (float4)(((local const struct QuantSuperblock*)chunk)->scale), total);
}
