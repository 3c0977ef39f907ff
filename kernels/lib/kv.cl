// One layer's cache is [shelf][kv head][block]{keys [head stride][16], values [16][head stride]}.
// Keys are transposed, so that one vector holds a dimension of 16 positions and a score needs no
// sum across a vector. A shelf is 32 blocks (the last may have fewer). That is long enough for a
// head to be read as a stream, and short enough that few huge pages are touched before they are
// needed.

#define SHELF_BLOCKS 32u
#define MAX_HEAD_STRIDE PAD(MAX_HEAD_WIDTH, 16)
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

INLINE uint head_stride(Work work) {
    return PAD(work.head_width, 16);
}

// Where a block's values start, which is half of its length.
INLINE uint kv_values(Work work) {
    return head_stride(work) * kv_block_tokens;
}

// Where the block that holds a task's `position` starts, in elements.
INLINE size_t kv_offset(Work work, global const uint* tables, uint slot, uint head, uint position) {
    const uint block = tables[slot * TABLE_BLOCKS + position / kv_block_tokens];
    const uint shelf_start = block / SHELF_BLOCKS * SHELF_BLOCKS;
    const uint shelf_blocks = min(work.params.kv_blocks - shelf_start, SHELF_BLOCKS);
    return ((size_t)shelf_start * work.params.kv_heads + head * shelf_blocks +
            block % SHELF_BLOCKS) *
           (2 * kv_values(work));
}
