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

// Fetches the blocks from `first` up to `end`, of those that hold the positions up to `last`.
INLINE void fetch_blocks(Work work, const Range* range, uint first, uint end, uint last) {
    const uint bytes = 2 * kv_values(work) * sizeof(KvElement) + KV_SCALE_BYTES;
    for (uint b = first; b < min(end, last / kv_block_tokens + 1); b++)
        for (uint i = 0; i < bytes; i += 64) PREFETCH((global const char*)range->blocks[b] + i);
}

INLINE void attend(Work work, Batch batch, global const uint* tables,
                   global const float* all_queries, global const KvElement* cache,
                   global float* partials, global float* out) {
    const struct Tile tile = batch.tile;
    const uint last = batch.first_row.position + tile.rows - 1;
    // A tile of queries that is not full is filled up with copies of the last.
    const uint listed = batch.count == 1 ? 1 : batch.count + 2;
    Query queries[BATCH_QUERIES + 2];
    uint positions[BATCH_QUERIES + 2], seen[BATCH_QUERIES + 2];
    Mix all[BATCH_QUERIES];
    // The rows lie far apart, where the CPU does not foresee them.
    for (uint q = 0; q < batch.count; q++) FOR_HEAD_VECTORS(v) {
            const uint row = tile.first + query_row(work, batch, q);
            const uint column = query_head(work, batch, q) * work.head_width + v * 16;
            PREFETCH(all_queries + row * work.params.inputs + column);
            PREFETCH(out + row * work.params.outputs + column);
        }
    for (uint q = 0; q < listed; q++) {
        const uint row = query_row(work, batch, q);
        positions[q] = batch.first_row.position + row;
        if (q >= batch.count) {
            queries[q] = queries[q - 1];
            continue;
        }
        load_query(work,
                   all_queries + (tile.first + row) * work.params.inputs +
                       query_head(work, batch, q) * work.head_width,
                   queries + q);
        FOR_HEAD_VECTORS(v) all[q].sums.vectors[v] = 0.0f;
        all[q].softmax = NO_RANGES;
    }

    for (uint number = tile.first_range; number < tile.end_range; number++) {
        const uint start = number * range_positions;
        Range range;
        for (uint b = 0; b < 2 * RANGE_BLOCKS; b++) {
            const uint position = start + b * kv_block_tokens;
            range.blocks[b] =
                position > last
                    ? range.blocks[b - 1]
                    : cache + kv_offset(work, tables, batch.first_row.slot, work.column, position);
        }
        for (uint q = 0; q < listed; q++)
            seen[q] = min(positions[q] + 1 - start, (uint)range_positions);
        // With many queries there are several passes, and the next range is fetched between them.
        const bool many = batch.count >= MAX_TILE_QUERIES;
        if (many && number == tile.first_range)
            fetch_blocks(work, &range, 0, RANGE_BLOCKS, last - start);
        begin_range(work, &range, batch.count);
        for (uint q = 0; q < batch.count;) {
            Mix mixes[MAX_PASS_QUERIES];
            const uint done =
                attend_range(work, batch.count - q, queries + q, seen + q, &range, mixes);
            if (many) {
                fetch_blocks(work, &range, RANGE_BLOCKS + q * RANGE_BLOCKS / batch.count,
                             RANGE_BLOCKS + (q + done) * RANGE_BLOCKS / batch.count, last - start);
            }
            for (const Mix* mix = mixes; mix != mixes + done; mix++, q++) {
                if (tile.partials >= 0) {
                    global float* partial =
                        partial_at(work, partials, tile, number, query_row(work, batch, q),
                                   query_head(work, batch, q));
                    FOR_HEAD_VECTORS(v)((global float16*)partial)[v] = mix->sums.vectors[v];
                    *softmax_of(work, partial) = mix->softmax;
                    continue;
                }
                const float2 decays = merge_softmax(&all[q].softmax, mix->softmax);
                FOR_HEAD_VECTORS(v) {
                    all[q].sums.vectors[v] =
                        MERGED(float16, all[q].sums.vectors[v], mix->sums.vectors[v], decays);
                }
            }
        }
        end_range(work, batch.count);
    }

    for (uint q = 0; q < batch.count && tile.partials < 0; q++) {
        const float scale = 1.0f / all[q].softmax.total;
        global float* head = out + (tile.first + query_row(work, batch, q)) * work.params.outputs +
                             query_head(work, batch, q) * work.head_width;
        for (uint d = 0; d < work.head_width; d++) head[d] = all[q].sums.at[d] * scale;
    }
}

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* queries, global const KvElement* cache,
                           global float* partials, global float* out) {
    const struct Tile tile = tiles[work.first];
    const uint count = tile.rows * group_of(work);
    for (uint first = 0; first < count; first += BATCH_QUERIES) {
        const Batch batch = {tile, rows[tile.first], first,
                             min(count - first, (uint)BATCH_QUERIES)};
        attend(work, batch, tables, queries, cache, partials, out);
    }
}
