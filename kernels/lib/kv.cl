// One layer's cache is [shelf][kv head][block]. A shelf is 32 blocks (the last may have fewer).
// That is long enough for a head to be read as a stream, and short enough that few huge pages are
// touched before they are needed.
//
// With floats, a block is keys [head stride][16] and then values [16][head stride]. Keys are
// transposed, so that one vector holds a dimension of 16 positions and a score needs no sum across
// a vector.
//
// With bytes (KV_BITS is 8), it is laid out for dot-product instructions: keys
// [head stride / 4][16][4], values [4][head stride][4], and then the float scales of the 16 keys
// and of the 16 values. A byte is its integer plus 128. Keys and queries are spread() first.

#define MAX_HEAD_STRIDE PAD(MAX_HEAD_WIDTH, 16)
#define MAX_HEAD_VECTORS (MAX_HEAD_STRIDE / 16)

// The first bound is a constant even before inlining, so the loop unrolls.
#define FOR_HEAD_VECTORS(v) \
    UNROLL for (uint v = 0; v < MAX_HEAD_VECTORS; v++) if (v * 16 < head_stride(work))

// One head of a query, a key, a value or a result.
typedef union {
    float16 vectors[MAX_HEAD_VECTORS];
    float at[MAX_HEAD_STRIDE];
} Head;

INLINE uint head_stride(Work work) {
    return PAD(work.head_width, 16);
}

// Reads a head times `scale`, with zeros past its width.
INLINE void load_head(Work work, global const float* source, float scale, Head* head) {
    FOR_HEAD_VECTORS(v) {
        head->vectors[v] = v < work.head_width / 16 ? vload16(v, source) * scale : 0.0f;
    }
    for (uint d = work.head_width / 16 * 16; d < work.head_width; d++)
        head->at[d] = source[d] * scale;
}

// Where a block's values start.
INLINE uint kv_values(Work work) {
    return head_stride(work) * kv_block_tokens;
}

#if KV_BITS == 8
typedef uchar KvElement;
#define KV_SCALE_BYTES (2 * kv_block_tokens * sizeof(float))

INLINE global float* key_scales(Work work, global const KvElement* block) {
    return (global float*)(block + 2 * kv_values(work));
}
INLINE global float* value_scales(Work work, global const KvElement* block) {
    return key_scales(work, block) + kv_block_tokens;
}

// The size of the Hadamard matrices that spread() uses: the largest power of two that divides the
// stride.
INLINE uint spread_size(Work work) {
    return head_stride(work) & -head_stride(work);
}

// A few dimensions of a key are often far larger than the rest, and would leave those few levels.
// Multiplying by a Hadamard matrix spreads them over all. Done to the query too, it only makes
// their product spread_size() times as large.
INLINE void spread(Work work, Head* head) {
    FOR_HEAD_VECTORS(v) {
        Floats16 x = {head->vectors[v]}, other;
        UNROLL for (int bit = 1; bit < 16; bit *= 2) {
            UNROLL for (int i = 0; i < 16; i++) other.at[i] = x.at[i ^ bit];
            x.vector = other.vector + ((as_int16(SIXTEEN) & bit) != 0 ? -x.vector : x.vector);
        }
        head->vectors[v] = x.vector;
    }
    for (uint bit = 1; bit * 16 < spread_size(work); bit *= 2) {
        FOR_HEAD_VECTORS(v) if ((v & bit) == 0) {
            const float16 a = head->vectors[v], b = head->vectors[v | bit];
            head->vectors[v] = a + b;
            head->vectors[v | bit] = a - b;
        }
    }
}

// A head as signed bytes.
typedef struct {
    union {
        int4 vectors[MAX_HEAD_VECTORS];
        int quads[MAX_HEAD_STRIDE / 4];
        char at[MAX_HEAD_STRIDE];
    } quants;
    float scale;
    int sum;
} QuantHead;

INLINE void quantize_head(Work work, const Head* head, QuantHead* out) {
    int16 magnitudes = 0, sum = 0;
    FOR_HEAD_VECTORS(v) magnitudes = larger_magnitudes(magnitudes, head->vectors[v]);
    const Rounding rounding = rounding_for(magnitudes, 127);
    FOR_HEAD_VECTORS(v) {
        const int16 quants = round_with(rounding, head->vectors[v]);
        out->quants.vectors[v] = as_quads(quants);
        sum += quants;
    }
    out->scale = rounding.scale;
    out->sum = fold_int_sum16(sum);
}

typedef QuantHead Query;

INLINE void load_query(Work work, global const float* source, Query* query) {
    Head head;
    load_head(work, source, divide_scalar(work.params.scale, spread_size(work)), &head);
    spread(work, &head);
    quantize_head(work, &head, query);
}

// What a block of floats would have from element `i` on, but that the keys are spread.
INLINE float16 read_block_vector(Work work, global const KvElement* block, uint i) {
    const bool is_key = i < kv_values(work);
    const uint length = is_key ? kv_block_tokens : head_stride(work);
    const uint line = i % kv_values(work) / length, first = i % length;
    const uint16 quads = *(global const uint16*)(block + (is_key ? 0 : kv_values(work)) +
                                                 (line / 4 * length + first) * 4);
    const float16 scales =
        is_key ? vload16(0, key_scales(work, block)) : value_scales(work, block)[line];
    return (convert_float16(quads >> line % 4 * 8 & 255) - 128.0f) * scales;
}

#else
#define KV_SCALE_BYTES 0

#if KV_BITS == 16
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

typedef Head Query;

INLINE void load_query(Work work, global const float* source, Query* query) {
    load_head(work, source, work.params.scale, query);
}

INLINE float16 read_block_vector(Work work, global const KvElement* block, uint i) {
    return read_kvs(block + i);
}
#endif

// Where the block that holds a task's `position` starts, in elements.
INLINE size_t kv_offset(Work work, global const uint* tables, uint slot, uint head, uint position) {
    const uint table_blocks = PAD(work.params.context, kv_block_tokens) / kv_block_tokens;
    const uint table = slot * slot_tables + work.params.table;
    const uint block = tables[table * table_blocks + position / kv_block_tokens];
    const uint shelf_start = block / shelf_blocks * shelf_blocks;
    const uint on_shelf = min(work.params.kv_blocks - shelf_start, (uint)shelf_blocks);
    return ((size_t)shelf_start * work.params.kv_heads + head * on_shelf + block % shelf_blocks) *
           (2 * kv_values(work) + KV_SCALE_BYTES);
}
