// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work item per head and
// tile of rows. Keys are walked in strides of 64 from position 0 with a running maximum. A key past
// a row's position changes none of its sums, so a row's bits do not depend on its tile.

#define STRIDE_BLOCKS 4
#define STRIDE_KEYS (STRIDE_BLOCKS * kv_block_tokens)
#define MAX_HEAD_VECTORS (MAX_HEAD_STRIDE / 16)

#define FOR_QUERIES(r) UNROLL for (uint r = 0; r < ATTENTION_ROWS; r++) if (r < rows)
#define FOR_PART(v, limit) \
    UNROLL for (uint v = 0; v < 4; v++) if (v < vectors && first + v < (limit))
// The first bound is a constant even before inlining, so no load is moved outside an array.
#define FOR_HEAD_PART(v) FOR_PART(v, MAX_HEAD_VECTORS) if ((first + v) * 16 < head_stride(work))

typedef union {
    float16 vectors[STRIDE_BLOCKS];
    float at[STRIDE_KEYS];
} StrideWeights;

// weights[r] = queries[r] . keys, `vectors` blocks at a time.
INLINE void score_stride(Work work, uint rows, uint vectors, float queries[][MAX_HEAD_STRIDE],
                         global const KvElement** blocks, StrideWeights* weights) {
    _Pragma("nounroll") for (uint first = 0; first < STRIDE_BLOCKS; first += vectors) {
        float16 tile[ATTENTION_ROWS][4];
        FOR_QUERIES(r) FOR_PART(v, STRIDE_BLOCKS) tile[r][v] = 0.0f;
        _Pragma("unroll 2") for (uint d = 0; d < work.head_width; d++) {
            float16 keys[4];
            UNROLL for (uint v = 0; v < 4; v++) if (v < vectors) {
                keys[v] = read_kvs(blocks[first + v] + d * kv_block_tokens);
                if (rows == 1) PREFETCH(blocks[first + v] + kv_values(work) + d * kv_block_tokens);
            }
            FOR_QUERIES(r) UNROLL for (uint v = 0; v < 4; v++) if (v < vectors) {
                tile[r][v] = fma((float16)(queries[r][d]), keys[v], tile[r][v]);
            }
        }
        FOR_QUERIES(r) FOR_PART(v, STRIDE_BLOCKS) weights[r].vectors[first + v] = tile[r][v];
    }
}

// Adds a part of one position's value to the rows from `first_row` on.
INLINE void mix_key(Work work, uint rows, uint vectors, uint first, uint key, uint first_row,
                    global const KvElement** blocks, const StrideWeights* weights,
                    float16 tile[][4]) {
    const uint block = key / kv_block_tokens;
    const uint offset = key % kv_block_tokens * head_stride(work) + first * 16;
    float16 values[4];
    FOR_HEAD_PART(v) {
        values[v] = read_kvs(blocks[block] + kv_values(work) + offset + v * 16);
        if (rows == 1) PREFETCH(blocks[STRIDE_BLOCKS + block] + offset + v * 16);
    }
    FOR_QUERIES(r) FOR_HEAD_PART(v) {
        if (r >= first_row) tile[r][v] = fma((float16)(weights[r].at[key]), values[v], tile[r][v]);
    }
}

// sums[r] = sums[r] * decays[r] + weights[r] * values, over the stride's first `keys` positions.
// What lies beyond them is left from another task and may be anything, so it is never read. Row r
// sees `seen + r` of them; a weight of 0 would not do for the rest, as a draft token's value may be
// NaN.
INLINE void mix_stride(Work work, uint rows, uint vectors, int keys, int seen,
                       global const KvElement** blocks, const StrideWeights* weights,
                       const float* decays, float16 sums[][MAX_HEAD_VECTORS]) {
    UNROLL for (uint first = 0; first < MAX_HEAD_VECTORS; first += vectors) {
        if (first * 16 >= head_stride(work)) continue;
        float16 tile[ATTENTION_ROWS][4];
        FOR_QUERIES(r)
        FOR_HEAD_PART(v) tile[r][v] = sums[r][first + v] * decays[r];
        int key = 0;
        for (; key < min(keys, seen); key++)
            mix_key(work, rows, vectors, first, key, 0, blocks, weights, tile);
        for (; rows != 1 && key < keys; key++)
            mix_key(work, rows, vectors, first, key, key + 1 - seen, blocks, weights, tile);
        FOR_QUERIES(r) FOR_HEAD_PART(v) sums[r][first + v] = tile[r][v];
    }
}

// Computes `rows` rows; those beyond the tile's own repeat its last.
INLINE void attend(uint rows, uint vectors, Work work, struct Tile tile, struct Row row,
                   global const uint* tables, global const float* all_queries,
                   global const KvElement* cache, global float* out) {
    const uint kv_head = work.column / (work.params.heads / work.params.kv_heads);
    const uint last = row.position + tile.rows - 1;
    float queries[ATTENTION_ROWS][MAX_HEAD_STRIDE], highest[ATTENTION_ROWS], decays[ATTENTION_ROWS];
    float16 totals[ATTENTION_ROWS], sums[ATTENTION_ROWS][MAX_HEAD_VECTORS];
    for (uint r = 0; r < rows; r++) {
        const uint source = tile.first + min(r, tile.rows - 1);
        global const float* query =
            all_queries + source * work.params.inputs + work.column * work.head_width;
        for (uint d = 0; d < work.head_width; d++) queries[r][d] = query[d] * work.params.scale;
        for (uint v = 0; v < head_stride(work) / 16; v++) sums[r][v] = 0.0f;
        highest[r] = -INFINITY;
        totals[r] = 0.0f;
    }

    for (uint start = 0; start <= last; start += STRIDE_KEYS) {
        // This stride's blocks, then the next one's, which a single row fetches ahead.
        global const KvElement* blocks[2 * STRIDE_BLOCKS];
        UNROLL for (uint b = 0; b < 2 * STRIDE_BLOCKS; b++) {
            const uint position = min(start + b * kv_block_tokens, last);
            blocks[b] = cache + kv_offset(work, tables, row.slot, kv_head, position);
        }
        StrideWeights weights[ATTENTION_ROWS];
        score_stride(work, rows, vectors, queries, blocks, weights);

        for (uint r = 0; r < rows; r++) {
            const int visible = (int)(min(row.position + r, last) + 1 - start);
            float16 scores[STRIDE_BLOCKS], top = highest[r];
            UNROLL for (int b = 0; b < STRIDE_BLOCKS; b++) {
                scores[b] = VECTOR_INDICES + b * 16 < visible ? weights[r].vectors[b]
                                                              : (float16)(-INFINITY);
                top = LARGER(scores[b], top);
            }
            const float new_highest = fold_max(top);
            decays[r] = exp_scalar(highest[r] - new_highest);
            highest[r] = new_highest;
            totals[r] *= decays[r];
            UNROLL for (uint b = 0; b < STRIDE_BLOCKS; b++) {
                weights[r].vectors[b] = exp_vector(scores[b] - new_highest);
                totals[r] += weights[r].vectors[b];
            }
        }
        const uint keys = min(last + 1 - start, (uint)STRIDE_KEYS);
        mix_stride(work, rows, vectors, keys, row.position + 1 - start, blocks, weights, decays,
                   sums);
    }

    for (uint r = 0; r < tile.rows; r++) {
        const float scale = 1.0f / fold_sum(totals[r]);
        global float* head =
            out + (tile.first + r) * work.params.outputs + work.column * work.head_width;
        for (uint d = 0; d < work.head_width; d++) head[d] = ((const float*)sums[r])[d] * scale;
    }
}

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* all_queries, global const KvElement* cache,
                           global float* out) {
    for (uint t = work.first; t < work.first + work.count; t++) {
        const struct Tile tile = tiles[t];
        if (tile.rows == 1)
            attend(1, 4, work, tile, rows[tile.first], tables, all_queries, cache, out);
        else
            attend(ATTENTION_ROWS, ATTENTION_VECTORS, work, tile, rows[tile.first], tables,
                   all_queries, cache, out);
    }
}
