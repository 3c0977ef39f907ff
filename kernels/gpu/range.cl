// Attention's two products over one range of positions. For the scores a lane has four positions,
// and for the values four dimensions, each for a few queries. So the query heads that share a kv
// head, and the rows of a tile, read its cache together.

#define BATCH_QUERIES(width) ((width) <= 128 && TEAM > 32 ? 16 : 8)
#define SCORE_STRIDE (range_positions + 16)  // Neighbouring queries then use different banks.
#define FOR_OWN_QUERIES(i) UNROLL for (uint i = 0; i < 4; i++) if (i < queries)

// What is known of a query while the ranges go by.
typedef struct {
    Softmax all, range;
    float2 decays;
    float query_scale, weight_scale;  // For a cache of bytes.
} Progress;

// A work item's local memory, and the range that it has come to.
typedef struct {
    local float* scores;  // They become the weights.
    local float* queries;
    local Progress* progress;
    local ulong* blocks;  // Where each starts in the cache.
    global const KvElement* cache;
    struct Tile tile;
    uint first, count;  // Of the tile's queries, which count through a row's heads, then the rows.
    uint start;         // The range's first position.
} Range;

#define ATTENTION_FLOATS(width) \
    (FOLD_FLOATS + BATCH_QUERIES(width) * (SCORE_STRIDE + PAD(width, 16) + 8) + 2 * RANGE_BLOCKS)

INLINE uint group_of(Work work) {
    return work.params.heads / work.params.kv_heads;
}

// Queries past the last repeat it.
INLINE uint query_row(Work work, Range range, uint q) {
    return (range.first + min(q, range.count - 1)) / group_of(work);
}

INLINE uint query_head(Work work, Range range, uint q) {
    return work.column * group_of(work) + (range.first + min(q, range.count - 1)) % group_of(work);
}

// The last position that a query sees.
INLINE uint query_position(Work work, Range range, uint q) {
    if (work.params.mode == attention_to_all) return range.tile.last;
    return range.tile.last + 1 - range.tile.rows + query_row(work, range, q);
}

INLINE Seen seen_by(Work work, Range range, uint q) {
    return seen_of_range(work, query_position(work, range, q), range.start);
}

// By any of the `queries` from q on.
INLINE Seen seen_by_any(Work work, Range range, uint q, uint queries) {
    return (Seen){seen_by(work, range, q).first, seen_by(work, range, q + queries - 1).end};
}

INLINE global const KvElement* block_at(Range range, uint position) {
    return range.cache + range.blocks[position / kv_block_tokens];
}

INLINE local float* query_at(Work work, Range range, uint q) {
    return range.queries + min(q, range.count - 1) * head_stride(work);
}

INLINE local float* scores_at(Range range, uint q) {
    return range.scores + min(q, range.count - 1) * SCORE_STRIDE;
}

INLINE global const float* query_source(Work work, Range range, global const float* all, uint q) {
    return all + (range.tile.first + query_row(work, range, q)) * work.params.inputs +
           query_head(work, range, q) * work.head_width;
}

#if KV_BITS == 8

INLINE void stage_queries(Work work, Range range, global const float* all) {
    if (LANE >= range.count) return;
    Query query;
    load_query(work, query_source(work, range, all, LANE), &query);
    FOR_HEAD_VECTORS(v)((local int4*)query_at(work, range, LANE))[v] = query.quants.vectors[v];
    range.progress[LANE].query_scale = query.scale;
}

INLINE void score(Work work, Range range, uint q, uint queries, uint position, float4* scores) {
    global const KvElement* block = block_at(range, position);
    const uint place = position % kv_block_tokens;
    int4 dots[4];
    FOR_OWN_QUERIES(i) dots[i] = 0;
    UNROLL_LOADS for (uint quad = 0; quad < head_stride(work) / 4; quad++) {
        const uint4 keys =
            load_16_bytes(block + (quad * kv_block_tokens + place) * 4) ^ EACH_BYTE(128);
        FOR_OWN_QUERIES(i)
        dots[i] = add_dots(dots[i], keys, ((local const int*)query_at(work, range, q + i))[quad]);
    }
    const float4 scales = *(global const float4*)(key_scales(work, block) + place);
    FOR_OWN_QUERIES(i) {
        scores[i] = convert_float4(dots[i]) *
                    (scales * range.progress[min(q + i, range.count - 1)].query_scale);
    }
}

// Stores the weights times their values' scales as 14-bit integers: a byte of each high digit, and
// then one of each low digit. This lane has every sixteenth of query q's, if that `exists`.
INLINE void store_weights(Work work, Range range, uint q, bool exists, Seen seen,
                          Floats16 weights) {
    UNROLL_ON_GPU for (uint b = 0, i = LANE % 16; b < RANGE_BLOCKS; b++, i += kv_block_tokens) {
        if (i >= seen.first && i < seen.end)
            weights.at[b] *= value_scales(work, block_at(range, i))[LANE % 16];
    }
    const int own = fold_int_max16(larger_magnitudes(0, weights.vector));
    const Rounding rounding = rounding_up_to(neighbours_largest(work, own, 16), LARGEST_WEIGHT);
    const Floats16 rounded = {as_float16(round_with(rounding, weights.vector))};
    barrier(CLK_LOCAL_MEM_FENCE);  // The bytes take the place of other lanes' scores.
    if (!exists) return;
    local char* digits = (local char*)scores_at(range, q) + LANE % 16;
    UNROLL_ON_GPU for (uint b = 0; b < RANGE_BLOCKS; b++) {
        digits[b * kv_block_tokens] = as_int(rounded.at[b]) >> 7;
        digits[b * kv_block_tokens + range_positions] = as_int(rounded.at[b]) & 127;
    }
    if (LANE % 16 == 0) range.progress[q].weight_scale = rounding.scale;
}

INLINE void mix(Work work, Range range, uint q, uint queries, uint d, float4* sums) {
    const Seen any = seen_by_any(work, range, q, queries);
    int4 high[4], low[4];
    FOR_OWN_QUERIES(i) high[i] = low[i] = 0;
    for (uint first = any.first & -kv_block_tokens; first < any.end; first += kv_block_tokens) {
        global const KvElement* block = block_at(range, first) + kv_values(work) + 4 * d;
        UNROLL_ON_GPU for (uint quad = 0; quad < 4; quad++) {
            const uint4 values =
                load_16_bytes(block + quad * head_stride(work) * 4) ^ EACH_BYTE(128);
            FOR_OWN_QUERIES(i) {
                local const int* digits =
                    (local const int*)scores_at(range, q + i) + first / 4 + quad;
                high[i] = add_dots(high[i], values, digits[0]);
                low[i] = add_dots(low[i], values, digits[range_positions / 4]);
            }
        }
    }
    FOR_OWN_QUERIES(i) {
        sums[i] = convert_float4((high[i] << 7) + low[i]) *
                  range.progress[min(q + i, range.count - 1)].weight_scale;
    }
}

#else

INLINE void stage_queries(Work work, Range range, global const float* all) {
    for (uint i = LANE; i < range.count * head_stride(work); i += TEAM) {
        const uint q = i / head_stride(work), d = i % head_stride(work);
        range.queries[i] =
            d < work.head_width ? query_source(work, range, all, q)[d] * work.params.scale : 0.0f;
    }
}

#define KV_FORMAT (KV_BITS == 16 ? format_f16 : format_f32)

// Loads sixteen runs of four elements, which are `step` apart.
INLINE void load_sixteen(global const KvElement* first, uint step, uint4* words) {
    UNROLL_ON_GPU for (uint i = 0; i < 16; i++) {
        words[i] = KV_BITS == 16 ? (uint4)(load_8_bytes(first + i * step), 0, 0)
                                 : load_16_bytes(first + i * step);
    }
}

// A key and a query both have zeros past the head's width.
INLINE void score(Work work, Range range, uint q, uint queries, uint position, float4* scores) {
    global const KvElement* keys = block_at(range, position) + position % kv_block_tokens;
    FOR_OWN_QUERIES(i) scores[i] = 0.0f;
    _Pragma("nounroll") for (uint first = 0; first < head_stride(work); first += 16) {
        uint4 words[16];
        load_sixteen(keys + first * kv_block_tokens, kv_block_tokens, words);
        UNROLL_ON_GPU for (uint d = 0; d < 16; d += 4) {
            float4 four[4];
            UNROLL for (uint j = 0; j < 4; j++) four[j] = widen(KV_FORMAT, words[d + j]);
            FOR_OWN_QUERIES(i) {
                const float4 query =
                    *(local const float4*)(query_at(work, range, q + i) + first + d);
                scores[i] = add_four_inputs(scores[i], query, four);
            }
        }
    }
}

INLINE void store_weights(Work work, Range range, uint q, bool exists, Seen seen,
                          Floats16 weights) {
    UNROLL_ON_GPU for (uint b = 0; b < RANGE_BLOCKS; b++) {
        if (exists) scores_at(range, q)[b * kv_block_tokens + LANE % 16] = weights.at[b];
    }
}

// A position that a query does not see may hold anything, so it must not even be multiplied by 0.
INLINE void mix(Work work, Range range, uint q, uint queries, uint d, float4* sums) {
    Seen seen[4];
    FOR_OWN_QUERIES(i) seen[i] = seen_by(work, range, q + i), sums[i] = 0.0f;
    const uint end = seen[queries - 1].end;
    _Pragma("nounroll") for (uint first = seen[0].first & -kv_block_tokens; first < end;
                             first += kv_block_tokens) {
        uint4 words[16];
        load_sixteen(block_at(range, first) + kv_values(work) + d, head_stride(work), words);
        if (first >= seen[queries - 1].first && first + kv_block_tokens <= seen[0].end) {
            UNROLL_ON_GPU for (uint at = 0; at < kv_block_tokens; at += 4) {
                float4 four[4];
                UNROLL for (uint j = 0; j < 4; j++) four[j] = widen(KV_FORMAT, words[at + j]);
                FOR_OWN_QUERIES(i) {
                    const float4 weights =
                        *(local const float4*)(scores_at(range, q + i) + first + at);
                    sums[i] = add_four_inputs(sums[i], weights, four);
                }
            }
            continue;
        }
        UNROLL_ON_GPU for (uint j = 0, at = first; j < kv_block_tokens; j++, at++) {
            FOR_OWN_QUERIES(i) if (at >= seen[i].first && at < seen[i].end) {
                sums[i] =
                    fma((float4)(scores_at(range, q + i)[at]), widen(KV_FORMAT, words[j]), sums[i]);
            }
        }
    }
}

#endif
