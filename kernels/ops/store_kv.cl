// Copies the keys and values of kv head `column` into the cache. Attention reads every position
// from there, a row's own too, so all are rounded alike.

#if KV_BITS == 8

INLINE void store_position(Work work, Head* key, const Head* value, global KvElement* block,
                           uint place) {
    QuantHead rounded;
    spread(work, key);
    quantize_head(work, key, &rounded);
    key_scales(work, block)[place] = rounded.scale;
    for (uint quad = 0; quad < head_stride(work) / 4; quad++)
        ((global uint*)block)[quad * kv_block_tokens + place] =
            rounded.quants.quads[quad] ^ EACH_BYTE(128);

    quantize_head(work, value, &rounded);
    value_scales(work, block)[place] = rounded.scale;
    global KvElement* values =
        block + kv_values(work) + place / 4 * head_stride(work) * 4 + place % 4;
    for (uint d = 0; d < head_stride(work); d++) values[4 * d] = rounded.quants.at[d] + 128;
}

INLINE void store_kv_item(Work work, global const struct Row* rows, global const uint* tables,
                          global const float* all_keys, global const float* all_values,
                          global KvElement* cache) {
    const uint head = work.column * work.head_width;
    for (uint r = work.first + LANE; r < work.first + work.count; r += TEAM) {
        const struct Row row = rows[r];
        Head key, value;
        load_head(work, all_keys + r * work.params.inputs + head, 1.0f, &key);
        load_head(work, all_values + r * work.params.second_inputs + head, 1.0f, &value);
        store_position(work, &key, &value,
                       cache + kv_offset(work, tables, row.slot, work.column, row.position),
                       row.position % kv_block_tokens);
    }
}

#else

typedef union {
    float16 aligned;
    KvElement at[16];
} KvElements;

// Dimensions d to d + 15 of a head as the cache stores them, with zeros past the head's width.
INLINE KvElements encode_head(Work work, global const float* head, uint d) {
    float values[16];
    UNROLL for (uint i = 0; i < 16; i++) {
        values[i] = work.head_width % 16 == 0 || d + i < work.head_width ? head[d + i] : 0.0f;
    }
    KvElements encoded;
    encode_kvs(vload16(0, values), encoded.at);
    return encoded;
}

INLINE void store_kv_item(Work work, global const struct Row* rows, global const uint* tables,
                          global const float* all_keys, global const float* all_values,
                          global KvElement* cache) {
    const uint parts = head_stride(work) / 16;
    for (uint part = LANE; part < work.count * parts; part += TEAM) {
        const uint r = work.first + part / parts, d = part % parts * 16;
        const struct Row row = rows[r];
        const uint head = work.column * work.head_width;
        const KvElements keys = encode_head(work, all_keys + r * work.params.inputs + head, d);
        const KvElements values =
            encode_head(work, all_values + r * work.params.second_inputs + head, d);

        global KvElement* block =
            cache + kv_offset(work, tables, row.slot, work.column, row.position);
        const uint place = row.position % kv_block_tokens;
        UNROLL for (uint i = 0; i < 16; i++) block[(d + i) * kv_block_tokens + place] = keys.at[i];
        UNROLL for (uint i = 0; i < 16; i++) {
            block[kv_values(work) + place * head_stride(work) + d + i] = values.at[i];
        }
    }
}

#endif

// `rotate` and `store_kv` in one launch, for a kv head and its queries in one row. The keys follow
// the queries in `rotated`, whose rows are `inputs` apart; those of `turns` are `third_inputs`
// apart.
INLINE void rotate_and_store_item(Work work, global const float* turns,
                                  global const float* query_gain, global const float* key_gain,
                                  global float* rotated, global const struct Row* rows,
                                  global const uint* tables, global const float* values,
                                  global KvElement* cache) {
    const uint heads = work.params.heads, group = heads / work.params.kv_heads;
    for (uint first = 0; first <= group; first += HEADS_AT_ONCE) {
        const uint i = first + LANE / HEAD_LANES;
        const uint head = i < group ? work.column * group + i : heads + work.column;
        rotate_head(work, turns + work.first * work.params.third_inputs,
                    i < group ? query_gain : key_gain,
                    rotated + work.first * work.params.inputs + head * work.head_width, i <= group);
    }
    team_sync();
    store_kv_item(work, rows, tables, rotated + heads * work.head_width, values, cache);
}
