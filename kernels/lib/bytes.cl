// Rounding a run of floats to signed bytes and one scale, which makes the largest of them 127.

// The bits of the magnitudes. As an integer a NaN is the largest of all, so it reaches the scale
// and is not lost.
INLINE int16 larger_magnitudes(int16 largest, float16 values) {
    const int16 magnitudes = as_int16(values) & INT_MAX;
    return LARGER(magnitudes, largest);
}

typedef struct {
    float factor;  // What takes a value to its integer.
    float scale;   // What takes it back.
} Rounding;

// For integers up to `top`, given the bits of the largest magnitude.
INLINE Rounding rounding_up_to(int magnitude, float top) {
    const float largest = as_float(magnitude);
    return (Rounding){largest > 1e-30f ? divide_scalar(top, largest) : 0.0f,
                      largest * divide_scalar(1.0f, top)};
}

INLINE Rounding rounding_for(int16 magnitudes, float top) {
    return rounding_up_to(fold_int_max16(magnitudes), top);
}

INLINE int16 round_with(Rounding rounding, float16 values) {
    return as_int16(fma(values, (float16)(rounding.factor), (float16)(ROUNDER))) - as_int(ROUNDER);
}

INLINE int4 as_quads(int16 bytes) {
    return as_int4(convert_char16(bytes));
}
