// Reading matrices in the layout that model/weights/panels.h describes. `format` is always a
// constant, so only one branch of each function survives.

#define SCALE_BYTES (panel_columns * 2)
#define PLANE_BYTES (panel_columns * 4)

INLINE bool is_quantized(int format) {
    return format >= format_q8;
}

INLINE uint quant_bits(int format) {
    return format == format_q8 ? 8 : format == format_q6 ? 6 : 4;
}

// The stored number that stands for zero.
INLINE int quant_zero(int format) {
    return 1 << (quant_bits(format) - 1);
}

INLINE uint block_bytes(int format) {
    if (is_quantized(format)) return SCALE_BYTES + quant_bits(format) * PLANE_BYTES;
    return block_inputs * panel_columns * (format == format_f32 ? 4 : 2);
}

INLINE global const char* panel_at(int format, global const char* matrix, uint inputs, uint panel) {
    return matrix + (size_t)panel * (inputs / block_inputs) * block_bytes(format);
}

// Defines the reader of inputs 4 * quad to 4 * quad + 3 of a block, one unsigned byte each, for
// the one column or the sixteen at `index`.
#define DEFINE_QUAD_READER(name, type)                                                         \
    INLINE type name(int format, global const char* block, uint quad, uint index) {            \
        global const type* planes = (global const type*)(block + SCALE_BYTES) + index;         \
        const uint next = PLANE_BYTES / sizeof(type);                                          \
        if (format == format_q8) return planes[quad * next];                                   \
        if (format == format_q4) return planes[quad / 2 * next] >> quad % 2 * 4 & 0x0f0f0f0fu; \
        if (quad < 6) return planes[quad * next] & 0x3f3f3f3fu;                                \
        planes += (quad - 6) * 3 * next;                                                       \
        return (planes[0] >> 6 & 0x03030303u) | (planes[next] >> 4 & 0x0c0c0c0cu) |            \
               (planes[2 * next] >> 2 & 0x30303030u);                                          \
    }
DEFINE_QUAD_READER(read_quad, uint)
DEFINE_QUAD_READER(read_quads, uint16)

INLINE float read_weight(int format, global const char* panel, uint input, uint column) {
    const uint index = input * panel_columns + column;
    if (format == format_f32) return ((global const float*)panel)[index];
    if (format == format_f16) return vload_half(index, (global const half*)panel);
    if (format == format_bf16) return as_float((uint)((global const ushort*)panel)[index] << 16);
    global const char* block = panel + input / block_inputs * block_bytes(format);
    const uint quad = read_quad(format, block, input % block_inputs / 4, column);
    const int quant = (int)(quad >> input % 4 * 8 & 0xff) - quant_zero(format);
    return (float)quant * vload_half(column, (global const half*)block);
}

// Vector `index` of an array of 16-bit floats.
INLINE float16 load_halves(global const void* halves, uint index) {
#ifdef __AVX512F__
    // The library's vloada_half16 takes three instructions for this.
    return __builtin_ia32_vcvtph2ps512_mask(((global const short16*)halves)[index], (float16)(0.0f),
                                            0xffff, 4);
#else
    return vloada_half16(index, (global const half*)halves);
#endif
}

// Vector `index` of a panel that is not quantised.
INLINE float16 read_weights(int format, global const char* panel, uint index) {
    if (format == format_f32) return ((global const float16*)panel)[index];
    if (format == format_f16) return load_halves(panel, index);
    return as_float16(convert_uint16(((global const ushort16*)panel)[index]) << 16);
}
