// out[rows, n] = in[rows, k] * weights[k, n] + bias for many rows, one work-group per tile of
// TILE_ROWS by TILE_COLUMNS. The tile's activations are staged in local memory a chunk at a time.
// Weights go straight to the registers, and each is unpacked once for eight rows or more.

#define FLOAT_CHUNK_INPUTS 64

// A lane's totals are needed only once a segment, so most of them wait in local memory.
#define PARKED_ROWS 6
#define MATMUL_FLOATS (STAGED_WORDS + PARKED_ROWS * 4 * TEAM)
#define PARKED(r) ((local float4*)(work.shared + STAGED_WORDS))[(r)*TEAM + LANE]

// Copies each row's chunk from input `k` on. Rows past the last repeat it.
INLINE void stage_tile(int format, Work work, RowMap map, global const char* in, uint k) {
    const uint vectors = is_quantized(format) ? QUANTIZED_CHUNK_VECTORS : FLOAT_CHUNK_INPUTS / 4;
    const uint parts = TEAM / TILE_ROWS, lane = pinned(LANE), r = lane / parts;
    global const uint4* from =
        (global const uint4*)(in + input_bytes(format, k) +
                              input_row(map, work.first + min(r, work.count - 1)) *
                                  input_bytes(format, work.params.inputs));
    uint4 own[QUANTIZED_CHUNK_VECTORS];
    UNROLL for (uint i = 0; i < vectors / parts; i++) own[i] = from[i * parts + lane % parts];
    barrier(CLK_LOCAL_MEM_FENCE);  // The chunks before these have been read.
    local uint4* to = (local uint4*)(work.shared + r * chunk_words);
    UNROLL for (uint i = 0; i < vectors / parts; i++) to[i * parts + lane % parts] = own[i];
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void add_float_chunk(int format, Segment segment, uint first, const Staged* in,
                            float4* sums) {
    const uint rows = LANE_ROWS;
    _Pragma("unroll 2") for (uint k = 0; k < FLOAT_CHUNK_INPUTS; k += 4) {
        float4 weights[4];
        UNROLL for (uint i = 0; i < 4; i++) weights[i] =
            widen(format, load_floats(format, segment, first + k + i));
        FOR_LANE_ROWS(r) {
            const float4 inputs = *(local const float4*)(in->staged + in->chunks[r] + k);
            sums[r] = add_four_inputs(sums[r], inputs, weights);
        }
    }
}

INLINE void multiply(int format, Work work, RowMap map, Adapters adapters, global const char* in,
                     global const char* matrix, global const float* bias, global float* out) {
    const uint rows = LANE_ROWS, column = work.column * TILE_COLUMNS + lane_column();
    const bool has_work =
        column < PAD(work.params.width, panel_columns) && first_unit_row() < work.count;
    Staged staged = {(local const int*)work.shared};
    float4 totals[LANE_ROWS - PARKED_ROWS] = {0.0f}, sums[LANE_ROWS];
    FOR_LANE_ROWS(r) {
        staged.chunks[r] = lane_row(r) * chunk_words;
        if (r < PARKED_ROWS) PARKED(r) = 0.0f;
    }

    FOR_ONCE_OR_MORE(k, work.params.inputs, segment_inputs) {
        const Segment segment = segment_at(format, work, matrix, pinned(column), k);
        const uint bytes = panel_bytes(format, segment_inputs);
        if (has_work && k + segment_inputs < work.params.inputs)
            fetch_together(segment.weights + bytes, bytes, pinned(LANE) % 64, 64);
        if (is_quantized(format)) {
            stage_tile(format, work, map, in, k);
            if (!has_work) continue;
            sum_levels(format, rows, MATRIX_UNIT, segment, &staged, sums);
        } else {
            FOR_LANE_ROWS(r) sums[r] = 0.0f;
            FOR_ONCE_OR_MORE(first, segment.inputs, FLOAT_CHUNK_INPUTS) {
                stage_tile(format, work, map, in, k + first);
                if (has_work) add_float_chunk(format, segment, first, &staged, sums);
            }
        }
        FOR_LANE_ROWS(r) if (has_work) {
            local const int* chunk = staged.staged + staged.chunks[r];
            if (r < PARKED_ROWS)
                PARKED(r) = add_segment(format, PARKED(r), sums[r], chunk);
            else
                totals[r - PARKED_ROWS] =
                    add_segment(format, totals[r - PARKED_ROWS], sums[r], chunk);
        }
    }
    _Pragma("nounroll") for (uint r = 0; r < rows && has_work && lane_row(r) < work.count; r++) {
        const float4 total = r < PARKED_ROWS ? PARKED(r) : r == PARKED_ROWS ? totals[0] : totals[1];
        write_columns(work, (Outputs){map, adapters, bias, out}, work.first + pinned(lane_row(r)),
                      pinned(column), total);
    }
}

// Turns the work on a group of pairs into that on its expert's matrix. An expert that no row chose
// has no group, and is never read.
INLINE RowMap choose_expert(Work* work, global const uint* pairs,
                            global const struct ExpertGroup* groups, global const char** matrix,
                            global const float** bias) {
    const struct ExpertGroup group = groups[work->first];
    const uint panels = PAD(work->params.width, panel_columns) / panel_columns;
    *matrix = panel_at(work->format, *matrix, work->params.inputs, group.expert * panels);
    *bias += group.expert * work->params.second_inputs;
    work->first = group.first;
    work->count = group.count;
    return (RowMap){pairs, work->params.pairs_per_input};
}

// out[pair] = in[pair / pairs_per_input] * matrices[expert] + bias[expert], for one group.
INLINE void experts_item(Work work, global const uint* pairs,
                         global const struct ExpertGroup* groups, global const char* in,
                         global const char* matrix, global const float* bias, global float* out) {
    const RowMap map = choose_expert(&work, pairs, groups, &matrix, &bias);
    multiply(work.format, work, map, NO_ADAPTERS, in, matrix, bias, out);
}
