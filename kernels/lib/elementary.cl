// The elementary functions. A driver's own may differ from another's in the last bit.

// Defines e^x for x <= 88, within 3 ulp. It is exactly 1 at 0 and keeps NaN. Below -60 it is 0,
// which keeps slow denormal numbers out of the sums that follow.
#define DEFINE_EXP(name, type, as_type, as_integer)                        \
    INLINE type name(type x) {                                             \
        const type rounded = fma(x, (type)(M_LOG2E_F), (type)(ROUNDER));   \
        const type n = rounded - ROUNDER;                                  \
        /* ln 2 comes in two parts, so that the first product is exact. */ \
        type r = fma(n, (type)(-0.693359375f), x);                         \
        r = fma(n, (type)(2.12194440e-4f), r);                             \
        type series = fma(r, (type)(1.0f / 720), (type)(1.0f / 120));      \
        series = fma(series, r, (type)(1.0f / 24));                        \
        series = fma(series, r, (type)(1.0f / 6));                         \
        series = fma(series, r, (type)(0.5f));                             \
        series = fma(series, r, (type)(1.0f));                             \
        series = fma(series, r, (type)(1.0f));                             \
        const type power = as_type((as_integer(rounded) + 127) << 23);     \
        return x < -60.0f ? (type)(0.0f) : series * power;                 \
    }
DEFINE_EXP(exp_vector, floatv, as_floatv, as_intv)
DEFINE_EXP(exp_scalar, float, as_float, as_uint)

// Defines SiLU, x / (1 + e^-x), and both forms of GELU, rewritten in the same way. For the erf
// form, the exponent is a polynomial fitted to the normal distribution's log-odds; the fit is off
// by under 1e-7. `gate` is what the gated modes of a product store. Its comparisons let a NaN
// through.
#define DEFINE_ACTIVATIONS(suffix, type)                                                       \
    INLINE type damp_##suffix(type x, type u) {                                                \
        return divide_##suffix(x, 1.0f + exp_##suffix(u > 60.0f ? (type)(60.0f) : u));         \
    }                                                                                          \
    INLINE type silu_##suffix(type x) {                                                        \
        return damp_##suffix(x, -x);                                                           \
    }                                                                                          \
    INLINE type soft_cap_##suffix(type x, float cap) {                                         \
        return damp_##suffix((type)(2.0f * cap), x * divide_scalar(-2.0f, cap)) - cap;         \
    }                                                                                          \
    INLINE type gelu_##suffix(type x) {                                                        \
        return damp_##suffix(x, x * fma(x * x, (type)(-0.0713548163f), (type)(-1.59576912f))); \
    }                                                                                          \
    INLINE type gelu_erf_##suffix(type x) {                                                    \
        const type square = x * x > 36.0f ? (type)(36.0f) : x * x;                             \
        type odds = fma(square, (type)(-3.50436056e-9f), (type)(2.62544397e-7f));              \
        odds = fma(odds, square, (type)(-7.87403073e-6f));                                     \
        odds = fma(odds, square, (type)(1.10050483e-4f));                                      \
        odds = fma(odds, square, (type)(6.75923842e-5f));                                      \
        odds = fma(odds, square, (type)(-0.0726702894f));                                      \
        return damp_##suffix(x, x * fma(odds, square, (type)(-1.59576777f)));                  \
    }                                                                                          \
    INLINE type gate_##suffix(uint mode, float limit, type gate, type up) {                    \
        if (mode == output_gated) return silu_##suffix(gate) * up;                             \
        if (mode == output_gelu_gated) return gelu_##suffix(gate) * up;                        \
        gate = gate > limit ? (type)(limit) : gate;                                            \
        up = up > limit ? (type)(limit) : up < -limit ? (type)(-limit) : up;                   \
        return damp_##suffix(gate, gate * -1.702f) * (up + 1.0f);                              \
    }
DEFINE_ACTIVATIONS(vector, floatv)
DEFINE_ACTIVATIONS(scalar, float)

// ln x for a normal x > 0, within 3 ulp. It is exactly 0 at 1.
INLINE float log_scalar(float x) {
    // x = 2^n * m, with m between the roots of a half and of two. ln m = 2 artanh t.
    const int n = (as_int(x) - as_int(M_SQRT1_2_F)) >> 23;
    const float m = as_float(as_int(x) - (n << 23)), t = divide_scalar(m - 1.0f, m + 1.0f);
    const float square = t * t;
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
