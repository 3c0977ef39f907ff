// Attention over one range of a cache of floats, for up to six queries.
#if KV_BITS != 8

// A pass with few queries is bound by memory. While it reads keys it fetches the values, and while
// it reads values, the next range's keys.
INLINE bool fetches(uint queries) {
    return queries < MAX_TILE_QUERIES;
}

INLINE void score_range(Work work, uint queries, uint vectors, const Query* query, Seen seen,
                        const Range* range, Scores* scores) {
    const uint start = seen.first / kv_block_tokens / vectors * vectors;
    _Pragma("nounroll") for (uint first = start; first < blocks_for(seen.end); first += vectors) {
        float16 tile[MAX_TILE_QUERIES][4];
        FOR_QUERIES(q) FOR_PART(v) tile[q][v] = 0.0f;
        _Pragma("nounroll") for (uint d = 0; d < work.head_width; d++) {
            float16 keys[4];
            FOR_PART(v) {
                global const KvElement* line = range->blocks[first + v] + d * kv_block_tokens;
                keys[v] = read_kvs(line);
                if (fetches(queries)) PREFETCH(line + kv_values(work));
            }
            FOR_QUERIES(q) {
                FOR_PART(v) tile[q][v] = fma((float16)(query[q].at[d]), keys[v], tile[q][v]);
            }
        }
        FOR_QUERIES(q) FOR_PART(v) scores[q].vectors[first + v] = tile[q][v];
    }
}

// Adds a part of one position's value for the queries that have `seen` it, or for all if that is
// null.
INLINE void mix_position(Work work, uint queries, uint vectors, uint first, uint position,
                         const Seen* seen, const Range* range, const Scores* weights,
                         float16 tile[][4]) {
    const uint block = position / kv_block_tokens;
    const uint offset = position % kv_block_tokens * head_stride(work) + first * 16;
    float16 values[4];
    FOR_HEAD_PART(v) {
        values[v] = read_kvs(range->blocks[block] + kv_values(work) + offset + v * 16);
        if (fetches(queries) && (KV_BITS == 32 || v % 2 == 0))
            PREFETCH(range->blocks[RANGE_BLOCKS + block] + offset + v * 16);
    }
    FOR_QUERIES(q) FOR_HEAD_PART(v) {
        if (seen == 0 || (position >= seen[q].first && position < seen[q].end))
            tile[q][v] = fma((float16)(weights[q].at[position]), values[v], tile[q][v]);
    }
}

INLINE void attend_tile(Work work, uint queries, uint vectors, const Query* query, const Seen* seen,
                        const Range* range, Mix* mixes) {
    Scores weights[MAX_TILE_QUERIES];
    const Seen by_any = {seen[0].first, seen[queries - 1].end};
    const Seen by_all = {seen[queries - 1].first, seen[0].end};
    score_range(work, queries, vectors, query, by_any, range, weights);
    for (uint q = 0; q < queries; q++) mixes[q].softmax = weigh(weights + q, seen[q]);
    UNROLL for (uint first = 0; first < MAX_HEAD_VECTORS; first += vectors) {
        if (first * 16 >= head_stride(work)) continue;
        float16 tile[MAX_TILE_QUERIES][4];
        FOR_QUERIES(q) FOR_HEAD_PART(v) tile[q][v] = 0.0f;
        uint position = by_any.first;
        _Pragma("nounroll") for (; queries != 1 && position < by_all.first; position++)
            mix_position(work, queries, vectors, first, position, seen, range, weights, tile);
        _Pragma("nounroll") for (; position < by_all.end; position++)
            mix_position(work, queries, vectors, first, position, 0, range, weights, tile);
        _Pragma("nounroll") for (; queries != 1 && position < by_any.end; position++)
            mix_position(work, queries, vectors, first, position, seen, range, weights, tile);
        FOR_QUERIES(q) FOR_HEAD_PART(v) mixes[q].sums.vectors[first + v] = tile[q][v];
    }
}

INLINE void begin_range(Work work, Range* range, uint queries) {}
INLINE void end_range(Work work, uint queries) {}

// Attends for some of the `left` queries, and returns for how many. What query q sees
// neither starts nor ends before what the one before it sees. Both lists go on with copies of their
// last.
INLINE uint attend_range(Work work, uint left, const Query* query, const Seen* seen,
                         const Range* range, Mix* mixes) {
    if (left >= 5)
        attend_tile(work, 6, ATTENTION_VECTORS, query, seen, range, mixes);
    else if (left >= 2)
        attend_tile(work, 4, ATTENTION_VECTORS, query, seen, range, mixes);
    else
        attend_tile(work, 1, 4, query, seen, range, mixes);
    return min(left, 6u);
}

#endif
