// The products of matmul.cl for a few rows, which are bound by memory. A work-group takes
// `item_columns` columns at a time. Neighbouring lanes take neighbouring columns, each slice of the
// lanes sums one segment, and the segments are then added in order.

// How much of its segment a slice asks for before the prologue.
#ifndef FETCHED_BYTES
#define FETCHED_BYTES 4096
#endif

// A matrix of floats takes its activations from global memory, as they are too large to stage.
// Each turn loads its weights first, and asks for those of a later turn.
INLINE void sum_floats(int format, uint rows, bool norms, Work work, Inputs in, Segment segment,
                       uint first, float4* sums) {
    const uint turn = rows == 1 ? 512 / float_bits(format) : 8, ahead = 64;
    const uint lanes = min(work.params.item_columns / 4, 16u);
    FOR_LANE_ROWS(r) sums[r] = 0.0f;
    _Pragma("nounroll") for (uint start = 0; start < segment.inputs; start += turn) {
        uint4 words[32];
        UNROLL_ON_GPU for (uint k = 0; k < turn; k++) words[k] =
            load_floats(format, segment, start + k);
        if (start + ahead < segment.inputs) {
            fetch_together(segment.weights + panel_bytes(format, start + ahead),
                           panel_bytes(format, turn), LANE & (lanes - 1), lanes);
        }
        UNROLL_ON_GPU for (uint k = 0; k < turn; k += 4) {
            float4 weights[4];
            UNROLL for (uint j = 0; j < 4; j++) weights[j] = widen(format, words[k + j]);
            FOR_LANE_ROWS(r) {
                const float4 inputs =
                    read_inputs(work, in, norms, min(r, work.count - 1), (first + start + k) / 4);
                sums[r] = add_four_inputs(sums[r], inputs, weights);
            }
        }
    }
}

// Leaves this lane's sums in local memory. `chunk` is its first row's, of `count` staged for each.
INLINE void sum_segment(int format, uint rows, Work work, Inputs in, Segment segment, uint k,
                        uint chunk, uint count) {
    float4 sums[MATVEC_ROWS];
    if (is_quantized(format)) {
        Staged staged = {MATVEC_CHUNKS(work)};
        FOR_LANE_ROWS(r) staged.chunks[r] = (min(r, work.count - 1) * count + chunk) * chunk_words;
        sum_levels(format, rows, false, segment, &staged, sums);
    } else if (work.params.prologue >= prologue_rms) {
        sum_floats(format, rows, true, work, in, segment, k, sums);
    } else {
        sum_floats(format, rows, false, work, in, segment, k, sums);
    }
    FOR_LANE_ROWS(r) MATVEC_SUMS(work)[r * TEAM + pinned(LANE)] = sums[r];
}

// For up to MATVEC_ROWS rows. The work item takes its share of the runs of columns.
INLINE void multiply_few(int format, Work work, Inputs in, global const char* matrix, Outputs out) {
    const uint lanes = work.params.item_columns / 4, slice = pinned(LANE) / lanes,
               place = pinned(LANE) & (lanes - 1);
    const uint segments = PAD(work.params.inputs, segment_inputs) / segment_inputs;
    const uint slices = min(TEAM / lanes, is_quantized(format) ? STAGED_CHUNKS / work.count : TEAM);
    const uint columns = PAD(work.params.width, panel_columns);
    const uint first_column = work.column * work.params.item_columns;

    if (slice < min(slices, segments) && first_column + place * 4 < columns) {
        const Segment own =
            segment_at(format, work, matrix, first_column + place * 4, slice * segment_inputs);
        fetch_together(own.weights, min(panel_bytes(format, own.inputs), (uint)FETCHED_BYTES),
                       place % 16, min(lanes, 16u));
    }
    find_moments(work, in);
    FOR_ONCE_OR_MORE(start, columns - first_column,
                     work.params.columns * work.params.item_columns) {
        const uint column = first_column + start + place * 4;
        float4 total = 0.0f;  // Slice r keeps row r's.
        FOR_ONCE_OR_MORE(first, segments, slices) {
            const uint count = min(slices, segments - first), k = (first + slice) * segment_inputs;
            const bool is_staged = start != 0 && count == segments;
            if (is_quantized(format))
                stage_segments(format, work, in, first, is_staged ? 0 : count);
            if (slice < count && column < columns) {
                const Segment segment = segment_at(format, work, matrix, column, k);
                if (work.count == 1)
                    sum_segment(format, 1, work, in, segment, k, slice, count);
                else
                    sum_segment(format, MATVEC_ROWS, work, in, segment, k, slice, count);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            const uint own = slice < work.count && column < columns ? count : 0;
            UNROLL_LOADS for (uint s = 0; s < own; s++) {
                total =
                    add_segment(format, total, MATVEC_SUMS(work)[slice * TEAM + s * lanes + place],
                                MATVEC_CHUNKS(work) + (slice * count + s) * chunk_words);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (slice < work.count && column < columns)
            write_columns(work, out, work.first + pinned(slice), pinned(column), total);
    }
}

INLINE void multiply_by_turns(int format, Work work, Inputs in, global const char* matrix,
                              Outputs out) {
    FOR_ONCE_OR_MORE(r, work.count, MATVEC_ROWS) {
        Work turn = work;
        turn.first += r;
        turn.count = min(work.count - r, (uint)MATVEC_ROWS);
        multiply_few(format, turn, in, matrix, out);
    }
}

INLINE void matvec_item(Work work, global const char* in, global const float4* gain,
                        global const float4* norm_bias, global const char* matrix,
                        global const float* bias, global float* out) {
    multiply_by_turns(work.format, work, (Inputs){{0}, in, gain, norm_bias}, matrix,
                      (Outputs){{0}, NO_ADAPTERS, bias, out});
}

// Two products of one input whose formats differ, as the queries' and the values' often do.
INLINE void matvec_pair_item(Work work, global const char* in, global const float4* gain,
                             global const float4* norm_bias, global const char* matrix,
                             global const float* bias, global float* out,
                             global const char* second_matrix, global const float* second_bias,
                             global float* second_out) {
    const uint first_items = work.params.first_items;
    if (work.column < first_items) {
        work.params.columns = first_items;
        matvec_item(work, in, gain, norm_bias, matrix, bias, out);
        return;
    }
    work.format = work.second_format;
    work.column -= first_items;
    work.params.columns -= first_items;
    work.params.width = work.params.second_width;
    work.params.outputs = work.params.second_outputs;
    matvec_item(work, in, gain, norm_bias, second_matrix, second_bias, second_out);
}

INLINE void adapted_matvec_item(Work work, global const char* in, global const char* matrix,
                                global const float* bias, global const struct Row* rows,
                                global const char* table, global const float* shrunk,
                                global float* out) {
    work.params.prologue = prologue_ready;
    multiply_by_turns(work.format, work, (Inputs){{0}, in}, matrix,
                      (Outputs){{0}, {table, rows, shrunk}, bias, out});
}

INLINE void experts_matvec_item(Work work, global const uint* pairs,
                                global const struct ExpertGroup* groups, global const char* in,
                                global const char* matrix, global const float* bias,
                                global float* out) {
    const RowMap map = choose_expert(&work, pairs, groups, &matrix, &bias);
    work.params.prologue = min(work.params.prologue, (uint)prologue_plain);
    multiply_by_turns(work.format, work, (Inputs){map, in}, matrix,
                      (Outputs){map, NO_ADAPTERS, bias, out});
}
