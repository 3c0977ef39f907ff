// The vector that one work-item computes with, and its maths. Every fused multiply-add is written
// out and none is left to the compiler, so a value's bits follow from the source alone.
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define PAD(size, unit) (((size) + (unit)-1) / (unit) * (unit))

#if TEAM == 1
#define VECTOR 16
#define VECTOR_INDICES ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#define as_floatv as_float16
#define as_intv as_int16
#define convert_floatv convert_float16
#define vloadv vload16
#define vstorev vstore16
typedef float16 floatv;
typedef int16 intv;
#else
#define VECTOR 4
#define VECTOR_INDICES ((int4)(0, 1, 2, 3))
#define as_floatv as_float4
#define as_intv as_int4
#define convert_floatv convert_float4
#define vloadv vload4
#define vstorev vstore4
typedef float4 floatv;
typedef int4 intv;
#endif

typedef union {
    floatv vector;
    float at[VECTOR];
} Floats;

typedef union {
    float16 vector;
    float at[16];
} Floats16;

#define SIXTEEN ((uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define PLUS(a, b) ((a) + (b))

// Defines name4 and name16, which fold a vector into a scalar in a fixed order. They avoid `.hi`,
// which Oclgrind takes for a value that was never written.
#define DEFINE_FOLD(name, type, OP)                                                            \
    INLINE type name##4(type##4 x) {                                                           \
        const type even = OP(x.x, x.z), odd = OP(x.y, x.w);                                    \
        return OP(even, odd);                                                                  \
    }                                                                                          \
    INLINE type name##16(type##16 x) {                                                         \
        const union {                                                                          \
            type##16 all;                                                                      \
            type##4 at[4];                                                                     \
        } parts = {x};                                                                         \
        const type##4 even = OP(parts.at[0], parts.at[2]), odd = OP(parts.at[1], parts.at[3]); \
        return name##4(OP(even, odd));                                                         \
    }
DEFINE_FOLD(fold_sum, float, PLUS)
DEFINE_FOLD(fold_max, float, LARGER)
DEFINE_FOLD(fold_int_sum, int, PLUS)
DEFINE_FOLD(fold_int_max, int, LARGER)
DEFINE_FOLD(fold_word_sum, uint, PLUS)

#if VECTOR == 16
#define fold_sum fold_sum16
#define fold_max fold_max16
#else
#define fold_sum fold_sum4
#define fold_max fold_max4
#endif

// Adding this to a float of small magnitude rounds it to an integer, left in the low bits.
#define ROUNDER 0x1.8p23f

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
        return x / (1.0f + exp_##suffix(u > 60.0f ? (type)(60.0f) : u));                       \
    }                                                                                          \
    INLINE type silu_##suffix(type x) {                                                        \
        return damp_##suffix(x, -x);                                                           \
    }                                                                                          \
    INLINE type soft_cap_##suffix(type x, float cap) {                                         \
        return damp_##suffix((type)(2.0f * cap), x * (-2.0f / cap)) - cap;                     \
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

// Asks for a cache line that will be needed soon. It never faults. Zen 4 and Xeons do best with the
// second-level cache, which has more places for misses in flight, and Zen 3 with the first.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH_TO(level, address) __builtin_prefetch((const void*)(size_t)(address), 0, level)
#else
#define PREFETCH_TO(level, address)
#endif
#define PREFETCH_NEAR(address) PREFETCH_TO(3, address)
#if defined(__AVX512F__) || DOT_AMX
#define PREFETCH(address) PREFETCH_TO(1, address)
#else
#define PREFETCH PREFETCH_NEAR
#endif
