// Reading matrices in the layout that model/quant/panel_blocks.h describes. The host lists the
// registry's formats in FLOAT_FORMATS, which each have a file of their name beside this one, and in
// QUANTIZED_FORMATS. Where `format` is a constant, only one branch of each function survives.

#define PLANE_BYTES (panel_columns * 4)

// As in model/quant/coding.h. `table` has 16 bytes, each a level plus `zero`.
typedef struct {
    uint bits, has_minimum, factor_bits, group_inputs, scale_is_exponent;
    uint zero, largest;  // The byte that read_quad() gives for the level 0, and its largest.
    uint has_table, table[4];
} Coding;

// All zeros for a format of floats.
INLINE Coding coding_of(int format) {
#define RETURN_CODING(name, coding) \
    if (format == format_##name) return coding;
    QUANTIZED_FORMATS(RETURN_CODING)
    return (Coding){0};
}

// 0 for a quantised format.
INLINE uint float_bits(int format) {
#define RETURN_BITS(name, bits) \
    if (format == format_##name) return bits;
    FLOAT_FORMATS(RETURN_BITS)
    return 0;
}

INLINE bool is_quantized(int format) {
    return coding_of(format).bits != 0;
}

// Its blocks are whole segments, and their groups have integer factors.
INLINE bool has_superblocks(int format) {
    return coding_of(format).factor_bits != 0;
}

INLINE uint group_count(Coding coding) {
    return segment_inputs / coding.group_inputs;
}

INLINE uint factor_planes(Coding coding) {
    return (group_count(coding) * (1 + coding.has_minimum) * coding.factor_bits + 31) / 32;
}

// The bytes of scales and minimums at the start of a block.
INLINE uint scale_bytes(Coding coding) {
    return panel_columns * (coding.scale_is_exponent ? 1 : coding.has_minimum ? 4 : 2);
}

// Where the planes of a block's `run`th 32 inputs start.
INLINE uint run_offset(Coding coding, uint run) {
    return scale_bytes(coding) + (factor_planes(coding) + run * coding.bits) * PLANE_BYTES;
}

// The bytes that a panel has for its first `inputs` inputs, which are whole blocks.
INLINE uint panel_bytes(int format, uint inputs) {
    if (!is_quantized(format)) return inputs * (panel_columns * float_bits(format) / 8);
    if (has_superblocks(format))
        return inputs / segment_inputs * run_offset(coding_of(format), segment_blocks);
    return inputs / block_inputs * run_offset(coding_of(format), 1);
}

INLINE uint inputs_in_block(int format) {
    return has_superblocks(format) ? segment_inputs : block_inputs;
}

INLINE global const char* panel_at(int format, global const char* matrix, uint inputs, uint panel) {
    return matrix + (size_t)panel * panel_bytes(format, inputs);
}

#define EACH_BYTE(byte) ((byte)*0x01010101u)

// Defines a function that replaces each byte, which is below 16, by that entry of the table.
#define DEFINE_LOOK_UP(name, type)                                                                 \
    INLINE type name(Coding coding, type places) {                                                 \
        type found = 0;                                                                            \
        UNROLL for (uint shift = 0; shift < 32; shift += 8) {                                      \
            const type place = places >> shift;                                                    \
            const type low = (place & 4) != 0 ? (type)(coding.table[1]) : (type)(coding.table[0]); \
            const type high =                                                                      \
                (place & 4) != 0 ? (type)(coding.table[3]) : (type)(coding.table[2]);              \
            found |= (((place & 8) != 0 ? high : low) >> (place & 3) * 8 & 255) << shift;          \
        }                                                                                          \
        return found;                                                                              \
    }
DEFINE_LOOK_UP(look_up_quad, uint)

#if REGISTER_BYTES != 0
INLINE uint16 look_up_quads(Coding coding, uint16 places) {
    const uint4 table = (uint4)(coding.table[0], coding.table[1], coding.table[2], coding.table[3]);
#if REGISTER_BYTES == 64
    return AS(uint16, __builtin_ia32_pshufb512(AS(Bytes, (uint16)(table, table, table, table)),
                                               AS(Bytes, places)));
#else
    const Bytes both = AS(Bytes, (uint8)(table, table));
    return (uint16)(AS(uint8, __builtin_ia32_pshufb256(both, AS(Bytes, places.lo))),
                    AS(uint8, __builtin_ia32_pshufb256(both, AS(Bytes, places.hi))));
#endif
}
#else
DEFINE_LOOK_UP(look_up_quads, uint16)
#endif

// Defines a function that takes a quad of bytes out of `planes` planes, which are `step` apart.
#define DEFINE_UNPACK(name, type, space)                                                        \
    INLINE type name(space const type* words, uint step, uint planes, uint bits, uint quad) {   \
        if (bits == 6 && quad < planes) return words[quad * step] & EACH_BYTE(63);              \
        if (bits == 6) {                                                                        \
            words += (quad - planes) * 3 * step;                                                \
            return (words[0] >> 6 & EACH_BYTE(3)) | (words[step] >> 4 & EACH_BYTE(12)) |        \
                   (words[2 * step] >> 2 & EACH_BYTE(48));                                      \
        }                                                                                       \
        const uint low_bits = bits & ~1u, share = 8 / low_bits;                                 \
        const type low = words[quad / share * step] >> quad % share * low_bits &                \
                         EACH_BYTE((1 << low_bits) - 1);                                        \
        if (bits == low_bits) return low;                                                       \
        const type top = words[low_bits * step];                                                \
        return low | ((quad < low_bits ? top << (low_bits - quad) : top >> (quad - low_bits)) & \
                      EACH_BYTE(1 << low_bits));                                                \
    }

// What turns a stored factor into a signed one.
INLINE int factor_zero(Coding coding) {
    return coding.has_minimum ? 0 : 1 << (coding.factor_bits - 1);
}

// Defines the readers of a quantised block, for the one column or the sixteen at `index`:
// - read_quad gives the levels of inputs 4 * quad to 4 * quad + 3 of a run, one unsigned byte each;
// - read_factor gives a group's factor, or from group_count() on, its minimum factor.
#define DEFINE_READERS(s, type, signed_type)                                                       \
    DEFINE_UNPACK(unpack_quad##s, type, global)                                                    \
    INLINE type read_quad##s(Coding coding, global const char* run, uint quad, uint index) {       \
        const type stored =                                                                        \
            unpack_quad##s((global const type*)run + index, PLANE_BYTES / sizeof(type),            \
                           coding.bits, coding.bits, quad);                                        \
        return coding.has_table ? look_up_quad##s(coding, stored) : stored;                        \
    }                                                                                              \
    INLINE signed_type read_factor##s(Coding coding, global const char* block, uint group,         \
                                      uint index) {                                                \
        const type quad = unpack_quad##s(                                                          \
            (global const type*)(block + scale_bytes(coding)) + index, PLANE_BYTES / sizeof(type), \
            factor_planes(coding), coding.factor_bits, group / 4);                                 \
        return as_##signed_type(quad >> group % 4 * 8 & 255) - factor_zero(coding);                \
    }
DEFINE_READERS(, uint, int)
DEFINE_READERS(s, uint16, int16)

// An exponent e stands for 2^(e - 128). The bits 0x400000 are those of 2^-127.
INLINE float read_scale(Coding coding, global const char* block, uint column) {
    if (!coding.scale_is_exponent) return vload_half(column, (global const half*)block);
    return as_float(max((uint)((global const uchar*)block)[column] << 23, 0x400000u)) * 0.5f;
}

INLINE float16 read_scales(Coding coding, global const char* block, uint index) {
    if (!coding.scale_is_exponent) return load_halves(block, index);
    const uint16 bits = convert_uint16(((global const uchar16*)block)[index]) << 23;
    return as_float16(LARGER(bits, (uint16)(0x400000u))) * 0.5f;
}

INLINE float read_minimum(global const char* block, uint column) {
    return vload_half(panel_columns + column, (global const half*)block);
}

INLINE float16 read_minimums(global const char* block, uint index) {
    return load_halves(block, panel_columns / 16 + index);
}

INLINE float read_weight(int format, global const char* panel, uint input, uint column) {
#define RETURN_WEIGHT(name, bits) \
    if (format == format_##name) return name##_weight(panel, input * panel_columns + column);
    FLOAT_FORMATS(RETURN_WEIGHT)
    const Coding coding = coding_of(format);
    const uint k = input % inputs_in_block(format), group = k / coding.group_inputs;
    global const char* block = panel + panel_bytes(format, input - k);
    const uint quad = read_quad(coding, block + run_offset(coding, k / block_inputs),
                                k % block_inputs / 4, column);
    float scale = read_scale(coding, block, column);
    float minimum = coding.has_minimum ? read_minimum(block, column) : 0.0f;
    if (has_superblocks(format)) scale *= read_factor(coding, block, group, column);
    if (has_superblocks(format) && coding.has_minimum)
        minimum *= read_factor(coding, block, group_count(coding) + group, column);
    return scale * (float)((int)(quad >> k % 4 * 8 & 255) - (int)coding.zero) - minimum;
}

// Vector `index` of a panel of floats.
INLINE float16 read_weights(int format, global const char* panel, uint index) {
#define RETURN_WEIGHTS(name, bits) \
    if (format == format_##name) return name##_weights(panel, index);
    FLOAT_FORMATS(RETURN_WEIGHTS)
    return 0.0f;
}

// Four floats of a format, from the words that hold them.
INLINE float4 widen(int format, uint4 words) {
#define RETURN_WIDENED(name, bits) \
    if (format == format_##name) return name##_widen(words);
    FLOAT_FORMATS(RETURN_WIDENED)
    return 0.0f;
}

// The bytes that a row of activations has for a product's first `inputs` inputs.
INLINE uint input_bytes(int format, uint inputs) {
    if (!is_quantized(format)) return inputs * sizeof(float);
    return PAD(inputs, segment_inputs) / segment_inputs * sizeof(struct QuantBlocks);
}
