// IEEE 754 single precision.

INLINE float f32_weight(global const char* panel, uint index) {
    return ((global const float*)panel)[index];
}

INLINE float16 f32_weights(global const char* panel, uint index) {
    return ((global const float16*)panel)[index];
}

INLINE float4 f32_widen(uint4 words) {
    return as_float4(words);
}
