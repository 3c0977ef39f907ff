// What attention over one range of positions needs, whatever the cache holds.

// How many queries pass over a range together at most, and how many of them fit the registers.
#define MAX_PASS_QUERIES matrix_unit_rows
#define MAX_TILE_QUERIES 6

#define FOR_QUERIES(q) UNROLL for (uint q = 0; q < MAX_TILE_QUERIES; q++) if (q < queries)
#define FOR_PART(v) UNROLL for (uint v = 0; v < 4; v++) if (v < vectors)
// The first bound is a constant even before inlining, so no load is moved outside an array.
#define FOR_HEAD_PART(v) \
    FOR_PART(v) if (first + v < MAX_HEAD_VECTORS && (first + v) * 16 < head_stride(work))

// A range's blocks, and then the next one's, which are fetched ahead. The last that exists stands
// in for those after it. What lies beyond a query's position is left from another task and may be
// anything, and a draft token's value may be NaN, so none of that may reach a sum.
typedef struct {
    global const KvElement* blocks[2 * RANGE_BLOCKS];
#if USE_AMX && KV_BITS == 8
    uint16 values[range_positions / 4][MAX_HEAD_VECTORS];  // A copy with evenly spaced quads.
#endif
} Range;

typedef union {
    float16 vectors[RANGE_BLOCKS];
    int16 dots[RANGE_BLOCKS];
    float at[range_positions];
} Scores;

// A query's result for some ranges.
typedef struct {
    Head sums;
    Softmax softmax;
} Mix;

INLINE uint blocks_for(uint positions) {
    return (positions + kv_block_tokens - 1) / kv_block_tokens;
}

// -1 for each position of block b that is seen, and 0 for the others.
INLINE int16 seen_in_block(Seen seen, uint b) {
    const int16 positions = VECTOR_INDICES + (int)(b * kv_block_tokens);
    return (positions >= (int)seen.first) & (positions < (int)seen.end);
}

// Turns the scores that are seen into weights, and the rest of their blocks into zeros.
INLINE Softmax weigh(Scores* scores, Seen seen) {
    const uint first = seen.first / kv_block_tokens, last = blocks_for(seen.end) - 1;
    const float16 hidden = -INFINITY;
    scores->vectors[first] = seen_in_block(seen, first) ? scores->vectors[first] : hidden;
    float16 top = scores->vectors[last] =
        seen_in_block(seen, last) ? scores->vectors[last] : hidden;
    for (uint b = first; b < last; b++) top = LARGER(scores->vectors[b], top);
    const float highest = fold_max(top);
    float16 total = 0.0f;
    for (uint b = first; b <= last; b++)
        total += scores->vectors[b] = exp_vector(scores->vectors[b] - highest);
    return (Softmax){highest, fold_sum(total)};
}
