// Reading a lane's four columns of a quantised matrix. Loading and unpacking are apart, so that
// loads can be issued well before their values are needed.

DEFINE_UNPACK(unpack_loaded, uint4, )
DEFINE_UNPACK(unpack_stored, uint4, global)

#if DOTS == BY_NVIDIA
// Each hexadecimal digit of `selectors` picks one of the eight bytes.
INLINE uint pick_bytes(uint low, uint high, uint selectors) {
    __asm__("prmt.b32 %0, %1, %2, %0;" : "+r"(selectors) : "r"(low), "r"(high));
    return selectors;
}

INLINE uint look_up_column(Coding coding, uint places) {
    const uint digits = pick_bytes(places | places >> 4, 0, 0x20);
    return pick_bytes(pick_bytes(coding.table[0], coding.table[1], digits & 0x7777),
                      pick_bytes(coding.table[2], coding.table[3], digits & 0x7777),
                      0x3210 | (digits >> 1 & 0x4444));
}

INLINE uint4 look_up_columns(Coding coding, uint4 places) {
    return (uint4)(look_up_column(coding, places.x), look_up_column(coding, places.y),
                   look_up_column(coding, places.z), look_up_column(coding, places.w));
}
#else
DEFINE_LOOK_UP(look_up_columns, uint4)
#endif

// Dot products take signed bytes. Levels that need all eight bits are made signed, and so are those
// that serve many rows. The others stay too large by this, which each row makes up for.
INLINE int excess_of(Coding coding, bool many_rows) {
    return coding.zero == 128 || many_rows ? 0 : coding.zero;
}

INLINE uint4 signed_levels(Coding coding, bool many_rows, uint4 stored) {
    const uint4 levels = coding.has_table ? look_up_columns(coding, stored) : stored;
    if (excess_of(coding, many_rows) == coding.zero) return levels;
    return (levels + EACH_BYTE(128 - coding.zero)) ^ EACH_BYTE(128);
}

// The scales and minimums of a block or a superblock, as they are stored.
typedef struct {
    uint2 scales, minimums;
} Header;

INLINE Header load_header(Coding coding, global const char* block, uint index) {
    if (coding.scale_is_exponent)
        return (Header){(uint2)(((global const uint*)block)[index], 0), (uint2)(0)};
    return (Header){
        load_8_bytes(block + index * 8),
        coding.has_minimum ? load_8_bytes(block + (panel_columns / 4 + index) * 8) : (uint2)(0)};
}

// As read_scale().
INLINE float4 scales_of(Coding coding, Header header) {
    if (!coding.scale_is_exponent) return halves_to_floats(header.scales);
    const uint4 bits = ((uint4)(header.scales.x) >> (uint4)(0, 8, 16, 24) & 255) << 23;
    return as_float4(max(bits, 0x400000u)) * 0.5f;
}

INLINE void load_planes(global const char* start, uint count, uint index, uint4* planes) {
    UNROLL for (uint p = 0; p < 8; p++) {
        if (p < count) planes[p] = load_16_bytes(start + p * PLANE_BYTES + index * sizeof(uint4));
    }
}

// As read_factor().
INLINE int4 factors_of(Coding coding, const uint4* planes, uint group) {
    const uint4 quad =
        unpack_loaded(planes, 1, factor_planes(coding), coding.factor_bits, group / 4);
    return as_int4(quad >> group % 4 * 8 & 255) - factor_zero(coding);
}
