// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work-group per kv head
// and tile of rows. lib/ranges.cl has the order of the sums.

// Looks up the blocks that any query sees, and asks for all of them at once.
INLINE void find_blocks(Work work, Range range, global const uint* tables) {
    const Seen any = seen_by_any(work, range, 0, range.count);
    const uint lanes = TEAM / RANGE_BLOCKS, first = LANE / lanes * kv_block_tokens;
    if (first + kv_block_tokens <= any.first || first >= any.end) return;
    const size_t offset =
        kv_offset(work, tables, range.tile.slot, work.column, range.start + first);
    if (LANE % lanes == 0) range.blocks[LANE / lanes] = offset;
    fetch_together(range.cache + offset, 2 * kv_values(work) * sizeof(KvElement), LANE % lanes,
                   lanes);
}

INLINE void score_range(Work work, Range range, uint queries) {
    const uint lanes = range_positions / 4;
    for (uint item = LANE; item / lanes * queries < range.count; item += TEAM) {
        const uint q = item / lanes * queries, position = item % lanes * 4;
        const Seen any = seen_by_any(work, range, q, queries);
        if (position + 4 <= any.first || position >= any.end) continue;
        float4 scores[4];
        score(work, range, q, queries, position, scores);
        FOR_OWN_QUERIES(i) if (q + i < range.count) {
            *(local float4*)(scores_at(range, q + i) + position) = scores[i];
        }
    }
}

// Whether the range lies wholly before the query's window.
INLINE bool is_passed(Work work, Range range, uint q) {
    return range.start / range_positions < first_seen_range(work, query_position(work, range, q));
}

// Turns scores into weights, with zeros for the positions that are not seen. Each of a query's 16
// chains has a lane.
INLINE void weigh(Work work, Range range) {
    FOR_ONCE_OR_MORE(first, range.count, TEAM / 16) {
        const uint q = first + LANE / 16;
        const bool exists = q < range.count;
        const Seen seen = exists ? seen_by(work, range, q) : (Seen){0, 0};
        Floats16 weights;
        UNROLL_ON_GPU for (uint b = 0, i = LANE % 16; b < RANGE_BLOCKS; b++, i += kv_block_tokens)
            weights.at[b] = i >= seen.first && i < seen.end ? scores_at(range, q)[i] : -INFINITY;
        const float highest = neighbours_max(work, fold_max16(weights.vector), 16);
        float total = 0.0f;
        UNROLL_ON_GPU for (uint b = 0; b < RANGE_BLOCKS; b++) {
            const bool is_seen = b * kv_block_tokens < seen.end;
            total += weights.at[b] = is_seen ? exp_scalar(weights.at[b] - highest) : 0.0f;
        }
        const Softmax softmax = {highest, neighbours_sum(work, total, 16)};
        store_weights(work, range, q, exists, seen, weights);
        if (!exists || LANE % 16 != 0 || is_passed(work, range, q)) continue;
        Softmax all = range.progress[q].all;
        range.progress[q].decays = merge_softmax(&all, softmax);
        range.progress[q].all = all;
        range.progress[q].range = softmax;
    }
}

// Leaves four dimensions of a range's result for `merge_ranges`, or merges them with those of the
// ranges before, which wait in `out`.
INLINE void keep_result(Work work, Range range, uint q, uint d, float4 sums, global float* partials,
                        global float* out) {
    const uint number = range.start / range_positions, row = query_row(work, range, q);
    const uint head = query_head(work, range, q);
    const Progress progress = range.progress[q];
    if (range.tile.partials >= 0) {
        global float* partial = partial_at(work, partials, range.tile, number, row, head);
        *(global float4*)(partial + d) = sums;
        if (d == 0) *softmax_of(work, partial) = progress.range;
        return;
    }
    out += (range.tile.first + row) * work.params.outputs + head * work.head_width + d;
    const bool is_first = number == first_seen_range(work, query_position(work, range, q));
    Floats all = {(float4)(0.0f)};
    UNROLL for (uint i = 0; i < 4; i++) if (!is_first && d + i < work.head_width) all.at[i] =
        out[i];
    all.vector = MERGED(float4, all.vector, sums, progress.decays);
    if (number + 1 == range.tile.end_range) all.vector *= divide_scalar(1.0f, progress.all.total);
    UNROLL for (uint i = 0; i < 4; i++) if (d + i < work.head_width) out[i] = all.at[i];
}

INLINE void mix_range(Work work, Range range, uint queries, global float* partials,
                      global float* out) {
    const uint lanes = head_stride(work) / 4;
    for (uint item = LANE; item / lanes * queries < range.count; item += TEAM) {
        const uint q = item / lanes * queries, d = item % lanes * 4;
        float4 sums[4];
        mix(work, range, q, queries, d, sums);
        FOR_OWN_QUERIES(i) if (q + i < range.count && !is_passed(work, range, q + i)) {
            keep_result(work, range, q + i, d, sums[i], partials, out);
        }
    }
}

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* queries, global const KvElement* cache,
                           global const float* sinks, global float* partials, global float* out) {
    const uint most = BATCH_QUERIES(work.head_width);
    Range range = {.scores = work.shared + FOLD_FLOATS, .cache = cache, .tile = tiles[work.first]};
    range.queries = range.scores + most * SCORE_STRIDE;
    range.progress = (local Progress*)(range.queries + most * head_stride(work));
    range.blocks = (local ulong*)(range.progress + most);

    for (const uint end = range.tile.rows * group_of(work); range.first < end;
         range.first += most) {
        range.count = min(end - range.first, most);
        stage_queries(work, range, queries);
        if (LANE < range.count)
            range.progress[LANE].all = before_ranges(work, sinks, query_head(work, range, LANE));
        const uint first_range =
            max(range.tile.first_range, first_seen_range(work, query_position(work, range, 0)));
        for (uint number = first_range; number < range.tile.end_range; number++) {
            range.start = number * range_positions;
            find_blocks(work, range, tables);
            barrier(CLK_LOCAL_MEM_FENCE);
            // A lane takes several queries only when there are too many for each to have its own.
            if (range.count <= 4)
                score_range(work, range, 1);
            else
                score_range(work, range, 4);
            barrier(CLK_LOCAL_MEM_FENCE);
            weigh(work, range);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (range.count * head_stride(work) <= 4 * TEAM)
                mix_range(work, range, 1, partials, out);
            else
                mix_range(work, range, 2, partials, out);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
