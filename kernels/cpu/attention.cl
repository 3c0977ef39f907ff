// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work item per kv head
// and tile of rows. All the queries of that kv head pass over a range while it is in the CPU's
// cache, so it is read from memory once. lib/ranges.cl has the order of the sums.

// A work item takes this many queries at a time. They count through a row's heads, then the rows.
#define BATCH_QUERIES 96

typedef struct {
    struct Tile tile;
    struct Row first_row;
    uint first, count;  // Of the tile's queries.
} Batch;

INLINE uint group_of(Work work) {
    return work.params.heads / work.params.kv_heads;
}

INLINE uint query_row(Work work, Batch batch, uint q) {
    return (batch.first + min(q, batch.count - 1)) / group_of(work);
}

INLINE uint query_head(Work work, Batch batch, uint q) {
    return work.column * group_of(work) + (batch.first + min(q, batch.count - 1)) % group_of(work);
}

// Where a query, or its result, starts in a buffer whose rows are `stride` apart.
INLINE uint query_offset(Work work, Batch batch, uint q, uint stride) {
    return (batch.tile.first + query_row(work, batch, q)) * stride +
           query_head(work, batch, q) * work.head_width;
}

// `last` is the tile's last position.
INLINE void find_blocks(Work work, Batch batch, global const uint* tables,
                        global const KvElement* cache, uint start, uint last, Range* range) {
    for (uint b = 0; b < 2 * RANGE_BLOCKS; b++) {
        const uint position = start + b * kv_block_tokens;
        if (position > last)
            range->blocks[b] = range->blocks[b - 1];
        else
            range->blocks[b] =
                cache + kv_offset(work, tables, batch.first_row.slot, work.column, position);
    }
}

// Fetches the blocks from `first` up to `end`, of those that hold the positions up to `last`.
INLINE void fetch_blocks(Work work, const Range* range, uint first, uint end, uint last) {
    const uint bytes = 2 * kv_values(work) * sizeof(KvElement) + KV_SCALE_BYTES;
    for (uint b = first; b < min(end, last / kv_block_tokens + 1); b++)
        for (uint i = 0; i < bytes; i += 64) PREFETCH((global const char*)range->blocks[b] + i);
}

// Merges a query's result for one range into `all`, or leaves it for `merge_ranges`.
INLINE void keep_result(Work work, Batch batch, uint q, uint range, const Mix* mix, Mix* all,
                        global float* partials) {
    if (batch.tile.partials >= 0) {
        global float* partial = partial_at(work, partials, batch.tile, range,
                                           query_row(work, batch, q), query_head(work, batch, q));
        global float16* sums = (global float16*)partial;
        FOR_HEAD_VECTORS(v) sums[v] = mix->sums.vectors[v];
        *softmax_of(work, partial) = mix->softmax;
        return;
    }
    const float2 decays = merge_softmax(&all->softmax, mix->softmax);
    FOR_HEAD_VECTORS(v) {
        all->sums.vectors[v] = MERGED(float16, all->sums.vectors[v], mix->sums.vectors[v], decays);
    }
}

INLINE void attend(Work work, Batch batch, global const uint* tables,
                   global const float* all_queries, global const KvElement* cache,
                   global const float* sinks, global float* partials, global float* out) {
    const struct Tile tile = batch.tile;
    const uint last = tile.last;
    // The rows lie far apart, where the CPU does not foresee them.
    for (uint q = 0; q < batch.count; q++) {
        FOR_HEAD_VECTORS(v) {
            PREFETCH(all_queries + query_offset(work, batch, q, work.params.inputs) + v * 16);
            PREFETCH(out + query_offset(work, batch, q, work.params.outputs) + v * 16);
        }
    }

    // A pass that is not full is filled up with copies of the last query.
    const uint listed = batch.count == 1 ? 1 : batch.count + 2;
    Query queries[BATCH_QUERIES + 2];
    uint positions[BATCH_QUERIES + 2];
    Seen seen[BATCH_QUERIES + 2];
    Mix all[BATCH_QUERIES];
    for (uint q = 0; q < batch.count; q++) {
        load_query(work, all_queries + query_offset(work, batch, q, work.params.inputs),
                   queries + q);
        FOR_HEAD_VECTORS(v) all[q].sums.vectors[v] = 0.0f;
        all[q].softmax = before_ranges(work, sinks, query_head(work, batch, q));
    }
    for (uint q = batch.count; q < listed; q++) queries[q] = queries[q - 1];
    for (uint q = 0; q < listed; q++)
        positions[q] = work.params.mode == attention_to_all
                           ? last
                           : batch.first_row.position + query_row(work, batch, q);

    // With many queries there are several passes, and the next range is fetched between them.
    const bool many = batch.count >= MAX_TILE_QUERIES;
    const uint first_range = max(tile.first_range, first_seen_range(work, positions[0]));
    for (uint number = first_range; number < tile.end_range; number++) {
        const uint start = number * range_positions;
        Range range;
        find_blocks(work, batch, tables, cache, start, last, &range);
        for (uint q = 0; q < listed; q++) seen[q] = seen_of_range(work, positions[q], start);
        if (many && number == first_range)
            fetch_blocks(work, &range, 0, RANGE_BLOCKS, last - start);
        begin_range(work, &range, batch.count);
        for (uint q = 0, done; q < batch.count; q += done) {
            Mix mixes[MAX_PASS_QUERIES];
            done = attend_range(work, batch.count - q, queries + q, seen + q, &range, mixes);
            if (many) {
                fetch_blocks(work, &range, RANGE_BLOCKS + q * RANGE_BLOCKS / batch.count,
                             RANGE_BLOCKS + (q + done) * RANGE_BLOCKS / batch.count, last - start);
            }
            for (uint i = 0; i < done; i++) {
                if (number < first_seen_range(work, positions[q + i])) continue;
                keep_result(work, batch, q + i, number, mixes + i, all + q + i, partials);
            }
        }
        end_range(work, batch.count);
    }

    for (uint q = 0; q < batch.count && tile.partials < 0; q++) {
        const float scale = divide_scalar(1.0f, all[q].softmax.total);
        global float* head = out + query_offset(work, batch, q, work.params.outputs);
        for (uint d = 0; d < work.head_width; d++) head[d] = all[q].sums.at[d] * scale;
    }
}

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* queries, global const KvElement* cache,
                           global const float* sinks, global float* partials, global float* out) {
    const struct Tile tile = tiles[work.first];
    const uint count = tile.rows * group_of(work);
    for (uint first = 0; first < count; first += BATCH_QUERIES) {
        const Batch batch = {tile, rows[tile.first], first,
                             min(count - first, (uint)BATCH_QUERIES)};
        attend(work, batch, tables, queries, cache, sinks, partials, out);
    }
}
