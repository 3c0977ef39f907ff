// Attention over one range of a cache of bytes. Both of its products are exact integer sums.
#if KV_BITS == 8

#define KV_DOT dot_of(255, 128, false, 0)

// A query's weights times the values' scales, as high * 128 + low.
typedef struct {
    union {
        int4 vectors[RANGE_BLOCKS];
        int quads[range_positions / 4];
    } digits[2];
    float scale;
    int sum;
} __attribute__((aligned(64))) Weights;

INLINE void score_range(Work work, uint queries, uint vectors, const Query* query, uint blocks,
                        const Range* range, Scores* scores) {
    _Pragma("nounroll") for (uint first = 0; first < blocks; first += vectors) {
        int16 tile[MAX_TILE_QUERIES][4];
        FOR_QUERIES(q) FOR_PART(v) tile[q][v] = 0;
        FOR_PART(v) UNROLL for (uint i = 0; i < 2; i++) {
            PREFETCH(key_scales(work, range->blocks[RANGE_BLOCKS + first + v]) +
                     i * kv_block_tokens);
        }
        for (uint quad = 0; quad < head_stride(work) / 4; quad += 2) {
            FOR_PART(v) {
                global const uint16* line = (global const uint16*)range->blocks[first + v] + quad;
                const uint16 keys[2] = {line[0], line[1]};
                UNROLL for (uint i = 0; i < 2; i++)
                    PREFETCH((global const char*)(line + i) + kv_values(work));
                FOR_QUERIES(q) {
                    const int2 quants = vload2(0, query[q].quants.quads + quad);
                    tile[q][v] = dot_add(KV_DOT, tile[q][v], keys, quants, dot_factor(KV_DOT, 1));
                }
            }
        }
        FOR_QUERIES(q) FOR_PART(v) scores[q].dots[first + v] = tile[q][v];
    }
}

// Turns a query's dot products into weights, with zeros for all else in `blocks` blocks.
INLINE Softmax weigh_dots(Work work, const Query* query, Seen seen, uint blocks, const Range* range,
                          Scores* scores, Weights* weights) {
    const uint first = seen.first / kv_block_tokens, own = blocks_for(seen.end);
    for (uint b = first; b < own; b++) {
        const float16 scales = *(global const float16*)key_scales(work, range->blocks[b]);
        scores->vectors[b] =
            convert_float16(scores->dots[b] - KV_DOT.zero * query->sum) * (scales * query->scale);
    }
    const Softmax softmax = weigh(scores, seen);

    int16 magnitudes = 0, sum = 0;
    for (uint b = first; b < own; b++) {
        const float16 scales = *(global const float16*)value_scales(work, range->blocks[b]);
        scores->vectors[b] = seen_in_block(seen, b) ? scores->vectors[b] * scales : (float16)(0.0f);
        magnitudes = larger_magnitudes(magnitudes, scores->vectors[b]);
    }
    const Rounding rounding = rounding_for(magnitudes, LARGEST_WEIGHT);
    for (uint b = first; b < own; b++) {
        const int16 rounded = round_with(rounding, scores->vectors[b]);
        weights->digits[0].vectors[b] = as_quads(rounded >> 7);
        weights->digits[1].vectors[b] = as_quads(rounded & 127);
        sum += rounded;
    }
    for (uint b = 0; b < first; b++)
        weights->digits[0].vectors[b] = weights->digits[1].vectors[b] = 0;
    for (uint b = own; b < blocks; b++)
        weights->digits[0].vectors[b] = weights->digits[1].vectors[b] = 0;
    weights->scale = rounding.scale;
    weights->sum = fold_int_sum16(sum);
    return softmax;
}

INLINE float16 weighted_values(int16 dots, const Weights* weights) {
    return convert_float16(dots - KV_DOT.zero * weights->sum) * weights->scale;
}

INLINE void mix_range(Work work, uint queries, uint vectors, const Weights* weights, uint blocks,
                      const Range* range, Mix* mixes) {
    const uint line = head_stride(work) / 16;  // From one quad of positions to the next.
    _Pragma("nounroll") for (uint first = 0; first < line; first += vectors) {
        int16 tile[MAX_TILE_QUERIES][4];
        FOR_QUERIES(q) FOR_PART(v) tile[q][v] = 0;
        _Pragma("nounroll") for (uint digit = 0; digit < 2; digit++) {
            FOR_QUERIES(q) FOR_PART(v) tile[q][v] <<= 7;
            for (uint quad = 0; quad < blocks * 4; quad += 2) {
                FOR_HEAD_PART(v) {
                    const uint at = quad % 4 * line + first + v;
                    global const uint16* start =
                        (global const uint16*)(range->blocks[quad / 4] + kv_values(work));
                    const uint16 values[2] = {start[at], start[at + line]};
                    PREFETCH((global const uint16*)range->blocks[RANGE_BLOCKS + quad / 4] + at +
                             digit * line);
                    FOR_QUERIES(q) {
                        const int2 quants = vload2(0, weights[q].digits[digit].quads + quad);
                        tile[q][v] =
                            dot_add(KV_DOT, tile[q][v], values, quants, dot_factor(KV_DOT, 1));
                    }
                }
            }
        }
        FOR_QUERIES(q) FOR_HEAD_PART(v) {
            mixes[q].sums.vectors[first + v] = weighted_values(tile[q][v], weights + q);
        }
    }
}

INLINE void attend_tile(Work work, uint queries, uint vectors, const Query* query, const Seen* seen,
                        const Range* range, Mix* mixes) {
    const uint blocks = blocks_for(seen[queries - 1].end);
    Scores scores[MAX_TILE_QUERIES];
    Weights weights[MAX_TILE_QUERIES];
    score_range(work, queries, vectors, query, blocks, range, scores);
    for (uint q = 0; q < queries; q++)
        mixes[q].softmax =
            weigh_dots(work, query + q, seen[q], blocks, range, scores + q, weights + q);
    mix_range(work, queries, vectors, weights, blocks, range, mixes);
}

#if USE_AMX

INLINE bool takes_matrix_unit(Work work, uint queries) {
    return head_stride(work) % 64 == 0 && queries >= matrix_unit_rows;
}

INLINE void begin_range(Work work, Range* range, uint queries) {
    if (!takes_matrix_unit(work, queries)) return;
    begin_tiles(64);
    for (uint quad = 0; quad < range_positions / 4; quad++) {
        const uint at = quad % 4 * head_stride(work) / 16;
        global const uint16* values =
            (global const uint16*)(range->blocks[quad / 4] + kv_values(work));
        FOR_HEAD_VECTORS(v) range->values[quad][v] = values[at + v];
    }
}

INLINE void end_range(Work work, uint queries) {
    if (takes_matrix_unit(work, queries)) end_tiles();
}

// Block `b`'s scores in tile `t`. Tiles 2 and 3 keep a head of up to 128 bytes.
#define SCORE_BLOCK(t, columns, b)                                                     \
    TILE_ZERO(t);                                                                      \
    UNROLL for (uint d = 0; d < MAX_HEAD_STRIDE; d += 64) if (d < head_stride(work)) { \
        TILE_LOAD(columns, range->blocks[b] + d * kv_block_tokens, 64);                \
        if (d >= 128) TILE_LOAD(4, query->quants.at + d, sizeof(Query));               \
        if (d == 0) TILE_ADD_UNSIGNED(t, 2, columns);                                  \
        if (d == 64) TILE_ADD_UNSIGNED(t, 3, columns);                                 \
        if (d >= 128) TILE_ADD_UNSIGNED(t, 4, columns);                                \
    }

INLINE void attend_by_tiles(Work work, const Query* query, const Seen* seen, const Range* range,
                            Mix* mixes) {
    const uint blocks = PAD(blocks_for(seen[matrix_unit_rows - 1].end), 4);
    // The spare vector keeps the rows from sharing a few sets of the cache.
    struct {
        Scores scores;
        int16 spare;
    } rows[matrix_unit_rows];
    TILE_LOAD(2, query->quants.at, sizeof(Query));
    if (head_stride(work) > 64) TILE_LOAD(3, query->quants.at + 64, sizeof(Query));
    SCORE_BLOCK(0, 6, 0)
    for (uint b = 0; b < blocks; b += 2) {
        SCORE_BLOCK(1, 7, b + 1)
        TILE_STORE(0, rows[0].scores.dots + b, sizeof *rows);
        SCORE_BLOCK(0, 6, b + 2)
        TILE_STORE(1, rows[0].scores.dots + b + 1, sizeof *rows);
    }

    Weights weights[matrix_unit_rows];
    for (uint q = 0; q < matrix_unit_rows; q++) {
        mixes[q].softmax =
            weigh_dots(work, query + q, seen[q], blocks, range, &rows[q].scores, weights + q);
    }
    int16 dots[MAX_HEAD_VECTORS][2][matrix_unit_rows];
    for (uint v = 0; v < head_stride(work) / 16; v++) {
        TILE_ZERO(0);
        TILE_ZERO(1);
        for (uint b = 0; b < blocks; b += 4) {
            TILE_LOAD(6, &range->values[b * 4][v], sizeof *range->values);
            TILE_LOAD(4, weights->digits[0].vectors + b, sizeof(Weights));
            TILE_ADD_UNSIGNED(0, 4, 6);
            TILE_LOAD(5, weights->digits[1].vectors + b, sizeof(Weights));
            TILE_ADD_UNSIGNED(1, 5, 6);
        }
        TILE_STORE(0, dots[v][0], 64);
        TILE_STORE(1, dots[v][1], 64);
    }
    for (uint q = 0; q < matrix_unit_rows; q++) {
        FOR_HEAD_VECTORS(v) {
            mixes[q].sums.vectors[v] =
                weighted_values((dots[v][0][q] << 7) + dots[v][1][q], weights + q);
        }
    }
}

#else
INLINE void begin_range(Work work, Range* range, uint queries) {}
INLINE void end_range(Work work, uint queries) {}
#endif

// As in float_range.cl.
INLINE uint attend_range(Work work, uint left, const Query* query, const Seen* seen,
                         const Range* range, Mix* mixes) {
#if USE_AMX
    if (takes_matrix_unit(work, left)) {
        attend_by_tiles(work, query, seen, range, mixes);
        return matrix_unit_rows;
    }
#endif
    if (left >= 2)
        attend_tile(work, 4, ATTENTION_VECTORS, query, seen, range, mixes);
    else
        attend_tile(work, 1, 4, query, seen, range, mixes);
    return min(left, 4u);
}

#endif
