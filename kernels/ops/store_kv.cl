// Copies the keys and values of kv head `column` from qkv[rows, queries | keys | values] into the
// cache. Attention reads every position from there, its own too, so all are rounded alike.

typedef union {
    float16 aligned;
    KvElement at[16];
} KvElements;

// Dimensions d to d + 15 of a head as the cache stores them, with zeros past the head's width.
INLINE KvElements encode_head(global const float* head, uint d) {
    float values[16];
    UNROLL for (uint i = 0; i < 16; i++) {
        values[i] = HEAD_WIDTH % 16 == 0 || d + i < HEAD_WIDTH ? head[d + i] : 0.0f;
    }
    KvElements encoded;
    encode_kvs(vload16(0, values), encoded.at);
    return encoded;
}

STEP store_kv_item(Work work, global const struct Batch* batch, global const struct Row* rows,
                   global const uint* tables, global const float* qkv, global KvElement* cache) {
    const uint parts = HEAD_STRIDE / 16;
    for (uint part = LANE; part < work.count * parts; part += TEAM) {
        const uint r = work.first + part / parts, d = part % parts * 16;
        const struct Row row = rows[r];
        global const float* key = qkv + r * work.shape.inputs + (HEADS + work.column) * HEAD_WIDTH;
        const KvElements keys = encode_head(key, d);
        const KvElements values = encode_head(key + KV_HEADS * HEAD_WIDTH, d);

        global KvElement* block =
            cache + kv_offset(work, tables, row.slot, work.column, row.position);
        const uint place = row.position % kv_block_tokens;
        UNROLL for (uint i = 0; i < 16; i++) block[(d + i) * kv_block_tokens + place] = keys.at[i];
        UNROLL for (uint i = 0; i < 16; i++) {
            block[KV_VALUES + place * HEAD_STRIDE + d + i] = values.at[i];
        }
    }
}
