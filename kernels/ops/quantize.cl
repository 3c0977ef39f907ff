// Rounds each block of 32 activations to signed bytes and a scale. A block sees nothing but its own
// values, so a row's bits do not depend on its batch.
INLINE void quantize_item(Work work, global const float16* in, global struct QuantBlock* out) {
    const uint blocks = work.params.inputs / block_inputs;
    for (uint b = work.first * blocks + LANE; b < (work.first + work.count) * blocks; b += TEAM) {
        const float16 low = in[2 * b], high = in[2 * b + 1];
        // As an integer a NaN is the largest of all, so it reaches the scale and is not lost.
        const int16 low_size = as_int16(low) & INT_MAX, high_size = as_int16(high) & INT_MAX;
        const float largest = as_float(fold_int_max16(LARGER(low_size, high_size)));
        const float16 factor = largest > 1e-30f ? 127.0f / largest : 0.0f;

        const int16 low_quants = as_int16(fma(low, factor, (float16)(ROUNDER))) - as_int(ROUNDER);
        const int16 high_quants = as_int16(fma(high, factor, (float16)(ROUNDER))) - as_int(ROUNDER);
        vstore4(as_int4(convert_char16(low_quants)), 0, out[b].quants);
        vstore4(as_int4(convert_char16(high_quants)), 1, out[b].quants);
        out[b].scale = largest * (1.0f / 127);
        out[b].sum = fold_int_sum16(low_quants + high_quants);
    }
}
