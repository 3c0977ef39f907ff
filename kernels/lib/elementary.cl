// The logarithm, sine and cosine. A driver's own may differ from another's in the last bit.

// ln x for a normal x > 0, within 3 ulp. It is exactly 0 at 1.
INLINE float log_scalar(float x) {
    // x = 2^n * m, with m between the roots of a half and of two. ln m = 2 artanh t.
    const int n = (as_int(x) - as_int(M_SQRT1_2_F)) >> 23;
    const float m = as_float(as_int(x) - (n << 23)), t = (m - 1.0f) / (m + 1.0f), square = t * t;
    float series = fma(square, 2.0f / 9, 2.0f / 7);
    series = fma(series, square, 2.0f / 5);
    series = fma(series, square, 2.0f / 3);
    return fma((float)n, M_LN2_F, fma(series * square, t, 2.0f * t));
}

// The cosine and the sine of 0 <= x < 2^22, each within 2^-22.
INLINE float2 cos_and_sin(float x) {
    // x = n * pi / 2 + r, where pi / 2 comes in three parts.
    const float rounded = fma(x, M_2_PI_F, ROUNDER), n = rounded - ROUNDER;
    float r = fma(n, -0x1.921fb6p0f, x);
    r = fma(n, 0x1.777a5cp-25f, r);
    r = fma(n, 0x1.ee59dap-50f, r);
    const float square = r * r;
    float cosine = fma(square, -1.0f / 3628800, 1.0f / 40320);
    cosine = fma(cosine, square, -1.0f / 720);
    cosine = fma(cosine, square, 1.0f / 24);
    cosine = fma(cosine, square, -0.5f);
    cosine = fma(cosine, square, 1.0f);
    float sine = fma(square, 1.0f / 362880, -1.0f / 5040);
    sine = fma(sine, square, 1.0f / 120);
    sine = fma(sine, square, -1.0f / 6);
    sine = fma(sine * square, r, r);
    const float2 turned =
        (as_uint(rounded) & 1) != 0 ? (float2)(-sine, cosine) : (float2)(cosine, sine);
    return (as_uint(rounded) & 2) != 0 ? -turned : turned;
}
