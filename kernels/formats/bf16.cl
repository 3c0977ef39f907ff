// The upper halves of single-precision floats.

INLINE float bf16_weight(global const char* panel, uint index) {
    return as_float((uint)((global const ushort*)panel)[index] << 16);
}

INLINE float16 bf16_weights(global const char* panel, uint index) {
    return as_float16(convert_uint16(((global const ushort16*)panel)[index]) << 16);
}

INLINE float4 bf16_widen(uint4 words) {
    return as_float4((uint4)(words.x << 16, words.x & ~0xffffu, words.y << 16, words.y & ~0xffffu));
}
