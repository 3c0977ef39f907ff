// One layer's cache is [kv head][block]{keys [HEAD_STRIDE][16], values [16][HEAD_STRIDE]}. Keys are
// transposed so that one vector holds a dimension of 16 positions and scores need no sideways sum.

#define HEAD_STRIDE PAD(HEAD_WIDTH, 16)
#define KV_VALUES (HEAD_STRIDE * kv_block_tokens)  // Where a block's values start.
#define TABLE_BLOCKS (PAD(CONTEXT, kv_block_tokens) / kv_block_tokens)

#if KV_F16
typedef ushort KvElement;
INLINE float read_kv(global const KvElement* at) {
    return vload_half(0, (global const half*)at);
}
INLINE float16 read_kvs(global const KvElement* at) {
    return load_halves(at, 0);
}
INLINE void encode_kvs(float16 values, KvElement* out) {
    vstorea_half16(values, 0, (half*)out);
}
#else
typedef float KvElement;
INLINE float read_kv(global const KvElement* at) {
    return *at;
}
INLINE float16 read_kvs(global const KvElement* at) {
    return *(global const float16*)at;
}
INLINE void encode_kvs(float16 values, KvElement* out) {
    vstore16(values, 0, out);
}
#endif

// Where the block that holds a task's `position` starts, in elements.
INLINE size_t kv_offset(Work work, global const uint* tables, uint slot, uint head, uint position) {
    const uint block = tables[slot * TABLE_BLOCKS + position / kv_block_tokens];
    return ((size_t)head * work.shape.kv_blocks + block) * (2 * KV_VALUES);
}
