// Finishes attention for head `column` of a tile that was split, from its ranges' partial results.
INLINE void merge_ranges_item(Work work, global const struct Row* rows,
                              global const struct Tile* split_tiles, global const float* sinks,
                              global const float* partials, global float* out) {
    const struct Tile tile = split_tiles[work.first];
    const uint parts = head_stride(work) / VECTOR;
    for (uint i = LANE; i < tile.rows * parts; i += TEAM) {
        const uint row = i / parts, first = i % parts * VECTOR;
        Softmax softmax = before_ranges(work, sinks, work.column);
        Floats sums = {(floatv)(0.0f)};
        const uint position = rows[tile.first + row].position;
        for (uint range = first_seen_range(work, position); range < tile.end_range; range++) {
            global const float* partial = partial_at(work, partials, tile, range, row, work.column);
            const float2 decays = merge_softmax(&softmax, *softmax_of(work, partial));
            sums.vector =
                MERGED(floatv, sums.vector, *(global const floatv*)(partial + first), decays);
        }
        sums.vector *= divide_scalar(1.0f, softmax.total);
        global float* head =
            out + (tile.first + row) * work.params.outputs + work.column * work.head_width;
        for (uint d = first; d < min(first + VECTOR, work.head_width); d++)
            head[d] = sums.at[d - first];
    }
}
