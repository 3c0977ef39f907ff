// IEEE 754 half precision.

INLINE float f16_weight(global const char* panel, uint index) {
    return vload_half(index, (global const half*)panel);
}

INLINE float16 f16_weights(global const char* panel, uint index) {
    return load_halves(panel, index);
}

INLINE float4 f16_widen(uint4 words) {
    return halves_to_floats((uint2)(words.x, words.y));
}
