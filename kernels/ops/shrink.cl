// out[row, rank] = in[row] * A[rank] of the row's adapter, for `shrink_ranks` ranks in each work
// item. The ranks that its adapter lacks are 0.
INLINE void shrink_item(Work work, global const struct Row* rows, global const floatv* in,
                        global const char* table, global float* out) {
    const uint inputs = work.params.inputs, first_rank = work.column * shrink_ranks;
    for (uint r = work.first; r < work.first + work.count; r++) {
        const struct AdapterEntry entry = adapter_entry(table, rows[r].adapter);
        const uint size = first_rank < entry.ranks ? inputs : 0;
        global const char* matrix = adapter_data(table, entry.shrink) +
                                    (size_t)first_rank * size * work.params.adapter_bits / 8;
        global const floatv* row = in + (size_t)r * inputs / VECTOR;
        floatv totals[shrink_ranks], sums[shrink_ranks];
        UNROLL for (uint j = 0; j < shrink_ranks; j++) totals[j] = 0.0f;
        FOR_SEGMENTS(first, size) {
            UNROLL for (uint j = 0; j < shrink_ranks; j++) sums[j] = 0.0f;
            FOR_SEGMENT_VECTORS(i, first, size) {
                const uint at = i / CHAIN_LANES * shrink_ranks * CHAIN_LANES + i % CHAIN_LANES;
                PREFETCH(matrix + at * VECTOR * work.params.adapter_bits / 8 + 2048);
                PREFETCH(matrix + at * VECTOR * work.params.adapter_bits / 8 + 2048 + 64);
                UNROLL for (uint j = 0; j < shrink_ranks; j++) {
                    sums[j] =
                        fma(row[i], adapter_vector(work, matrix, at + j * CHAIN_LANES), sums[j]);
                }
            }
            UNROLL for (uint j = 0; j < shrink_ranks; j++) {
                totals[j] = add_segments(work, totals[j], sums[j], size - first);
            }
        }
        UNROLL for (uint j = 0; j < shrink_ranks; j++) {
            const float total = team_sum(work, totals[j]);
            if (LANE == 0) out[(size_t)r * work.params.outputs + first_rank + j] = total;
        }
    }
}
