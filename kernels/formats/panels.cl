// Reading matrices in the layout that model/quant/panel_blocks.h describes. The host lists the
// registry's formats in FLOAT_FORMATS and QUANTIZED_FORMATS, and each has a file of its name beside
// this one. Where `format` is a constant, only one branch of each function survives.

#define SCALE_BYTES (panel_columns * 2)
#define PLANE_BYTES (panel_columns * 4)

#define RETURN_BITS(name, bits) \
    if (format == format_##name) return bits;

// These are 0 for a format of the other kind.
INLINE uint quant_bits(int format) {
    QUANTIZED_FORMATS(RETURN_BITS)
    return 0;
}
INLINE uint float_bits(int format) {
    FLOAT_FORMATS(RETURN_BITS)
    return 0;
}

INLINE bool is_quantized(int format) {
    return quant_bits(format) != 0;
}

// The stored number that stands for zero.
INLINE int quant_zero(int format) {
    return 1 << (quant_bits(format) - 1);
}

INLINE uint block_bytes(int format) {
    if (is_quantized(format)) return SCALE_BYTES + quant_bits(format) * PLANE_BYTES;
    return block_inputs * panel_columns * float_bits(format) / 8;
}

INLINE global const char* panel_at(int format, global const char* matrix, uint inputs, uint panel) {
    return matrix + (size_t)panel * (inputs / block_inputs) * block_bytes(format);
}

// Defines the reader of inputs 4 * quad to 4 * quad + 3 of a quantised block, one unsigned byte
// each, for the one column or the sixteen at `index`.
#define READ_PLANE(j) planes[(j) * (PLANE_BYTES / sizeof(*planes))]
#define RETURN_QUAD(name, bits) \
    if (format == format_##name) return QUAD_##name(READ_PLANE, quad);
#define DEFINE_QUAD_READER(name, type)                                                 \
    INLINE type name(int format, global const char* block, uint quad, uint index) {    \
        global const type* planes = (global const type*)(block + SCALE_BYTES) + index; \
        QUANTIZED_FORMATS(RETURN_QUAD)                                                 \
        return 0;                                                                      \
    }
DEFINE_QUAD_READER(read_quad, uint)
DEFINE_QUAD_READER(read_quads, uint16)

#define RETURN_WEIGHT(name, bits) \
    if (format == format_##name) return name##_weight(panel, input * panel_columns + column);

INLINE float read_weight(int format, global const char* panel, uint input, uint column) {
    FLOAT_FORMATS(RETURN_WEIGHT)
    global const char* block = panel + input / block_inputs * block_bytes(format);
    const uint quad = read_quad(format, block, input % block_inputs / 4, column);
    const int quant = (int)(quad >> input % 4 * 8 & 0xff) - quant_zero(format);
    return (float)quant * vload_half(column, (global const half*)block);
}

#define RETURN_WEIGHTS(name, bits) \
    if (format == format_##name) return name##_weights(panel, index);

// Vector `index` of a panel of floats.
INLINE float16 read_weights(int format, global const char* panel, uint index) {
    FLOAT_FORMATS(RETURN_WEIGHTS)
    return 0.0f;
}
