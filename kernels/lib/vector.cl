// The vector that one work-item computes with, and its maths. Every fused multiply-add is written
// out and none is left to the compiler, so a value's bits follow from the source alone.
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#ifndef ON_GPU
#define ON_GPU 0
#endif

// For long loops that must unroll on a real GPU. A CPU would only take minutes to compile them.
#if ON_GPU
#define UNROLL_ON_GPU UNROLL
#define UNROLL_LOADS _Pragma("unroll 8")
#else
#define UNROLL_ON_GPU _Pragma("nounroll")
#if TEAM == 1
#define UNROLL_LOADS
#else
#define UNROLL_LOADS _Pragma("nounroll")
#endif
#endif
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
