// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work-group per head and
// tile, which is one row. In each range, the lanes take a position each for the scores, and then a
// dimension each for the values. lib/ranges.cl has the order of the sums.

#define HEAD_PARTS ((MAX_HEAD_STRIDE + TEAM - 1) / TEAM)
#define FOR_OWN_DIMENSIONS(part, d)                         \
    UNROLL for (uint part = 0, d = LANE; part < HEAD_PARTS; \
                part++, d += TEAM) if (d < head_stride(work))

// The positions of a range that a row sees.
typedef struct {
    global const KvElement* cache;
    global const uint* tables;
    uint slot, kv_head, start;
    Seen seen;
} Range;

// The first position of each block that has any of them, and then their places in that block.
#define FOR_SEEN_BLOCKS(block)                                                            \
    for (uint block = range.seen.first & ~(kv_block_tokens - 1u); block < range.seen.end; \
         block += kv_block_tokens)
#define FOR_SEEN_PLACES(i, block)                       \
    for (uint i = max(range.seen.first, block) - block; \
         i < min(range.seen.end - block, (uint)kv_block_tokens); i++)

INLINE global const KvElement* block_of(Work work, Range range, uint i) {
    return range.cache + kv_offset(work, range.tables, range.slot, range.kv_head, range.start + i);
}

#if KV_BITS == 8

INLINE float score_of(Work work, local const Query* query, global const KvElement* block,
                      uint place) {
    int dot = 0;
    for (uint quad = 0; quad < head_stride(work) / 4; quad++) {
        const int4 key = convert_int4(vload4(quad * kv_block_tokens + place, block)) - 128;
        dot += fold_int_sum4(key * convert_int4(as_char4(query->quants.quads[quad])));
    }
    return (float)dot * (key_scales(work, block)[place] * query->scale);
}

// Multiplies the weights by their values' scales, and finds how to round them.
INLINE Rounding prepare_weights(Work work, Range range, local float* weights) {
    uint largest = 0;
    for (uint i = LANE; i < range.seen.end; i += TEAM) {
        if (i < range.seen.first) continue;
        weights[i] *= value_scales(work, block_of(work, range, i))[i % kv_block_tokens];
        largest = max(largest, as_uint(weights[i]) & INT_MAX);
    }
    return rounding_for((int16)(team_largest(work, largest)), LARGEST_WEIGHT);
}

INLINE float weighted_value(Work work, Range range, local const float* weights, Rounding rounding,
                            uint d) {
    int dot = 0;
    FOR_SEEN_BLOCKS(first) {
        global const KvElement* values = block_of(work, range, first) + kv_values(work) + 4 * d;
        FOR_SEEN_PLACES(i, first) {
            const int weight = round_with(rounding, (float16)(weights[first + i])).s0;
            dot += weight * (values[i / 4 * head_stride(work) * 4 + i % 4] - 128);
        }
    }
    return (float)dot * rounding.scale;
}

#else

INLINE float score_of(Work work, local const Query* query, global const KvElement* block,
                      uint place) {
    float score = 0.0f;
    for (uint d = 0; d < work.head_width; d++)
        score = fma(query->at[d], read_kv(block + d * kv_block_tokens + place), score);
    return score;
}

INLINE Rounding prepare_weights(Work work, Range range, local float* weights) {
    return (Rounding){1.0f, 1.0f};
}

INLINE float weighted_value(Work work, Range range, local const float* weights, Rounding rounding,
                            uint d) {
    float sum = 0.0f;
    FOR_SEEN_BLOCKS(first) {
        global const KvElement* values = block_of(work, range, first) + kv_values(work) + d;
        FOR_SEEN_PLACES(i, first) {
            sum = fma(weights[first + i], read_kv(values + i * head_stride(work)), sum);
        }
    }
    return sum;
}

#endif

// Sets a range's weights, with zeros for the positions that are not seen.
INLINE Softmax weigh(Work work, Range range, local const Query* query, local float* weights) {
    float highest = -INFINITY;
    for (uint i = LANE; i < range.seen.end; i += TEAM) {
        if (i < range.seen.first) continue;
        weights[i] = score_of(work, query, block_of(work, range, i), i % kv_block_tokens);
        highest = LARGER(weights[i], highest);
    }
    highest = team_max(work, highest);
    for (uint i = LANE; i < range_positions; i += TEAM)
        weights[i] =
            i >= range.seen.first && i < range.seen.end ? exp_scalar(weights[i] - highest) : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    float16 total = 0.0f;
    for (uint b = 0; b < RANGE_BLOCKS; b++) total += vload16(b, weights);
    barrier(CLK_LOCAL_MEM_FENCE);
    return (Softmax){highest, fold_sum16(total)};
}

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* queries, global const KvElement* cache,
                           global const float* sinks, global float* partials, global float* out) {
    const struct Tile tile = tiles[work.first];
    const struct Row row = rows[tile.first];
    const uint head = work.column * work.head_width;
    local float* weights = work.shared + 2 * TEAM;  // What lies before is for the team's folds.
    local Query* query = (local Query*)(weights + range_positions);
    if (LANE == 0) {
        Query own = {0};
        load_query(work, queries + tile.first * work.params.inputs + head, &own);
        *query = own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    Softmax all = before_ranges(work, sinks, work.column);
    float sums[HEAD_PARTS] = {0.0f};
    const uint first_range = max(tile.first_range, first_seen_range(work, tile.last));
    for (uint number = first_range; number < tile.end_range; number++) {
        const uint start = number * range_positions;
        const Range range = {cache,    tables,
                             row.slot, work.column / (work.params.heads / work.params.kv_heads),
                             start,    seen_of_range(work, tile.last, start)};
        const Softmax softmax = weigh(work, range, query, weights);
        const Rounding rounding = prepare_weights(work, range, weights);
        const float2 decays = merge_softmax(&all, softmax);
        FOR_OWN_DIMENSIONS(part, d) {
            const float sum = weighted_value(work, range, weights, rounding, d);
            sums[part] = MERGED(float, sums[part], sum, decays);
            if (tile.partials < 0) continue;
            global float* partial = partial_at(work, partials, tile, number, 0, work.column);
            partial[d] = sum;
            if (d == 0) *softmax_of(work, partial) = softmax;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_OWN_DIMENSIONS(part, d) if (tile.partials < 0 && d < work.head_width) {
        out[tile.first * work.params.outputs + head + d] = sums[part] * (1.0f / all.total);
    }
}
