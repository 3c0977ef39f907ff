// One x86 vector register, seen as each width of integer.

// 0 takes the portable integer dot product even where the CPU has instructions for it.
#ifndef DOT_SIMD
#define DOT_SIMD (TEAM == 1)
#endif

#if DOT_SIMD && defined(__AVX2__)
#ifdef __AVX512BW__
#define REGISTER_BYTES 64
#else
#define REGISTER_BYTES 32
#endif
typedef char Bytes __attribute__((ext_vector_type(REGISTER_BYTES)));
typedef short Shorts __attribute__((ext_vector_type(REGISTER_BYTES / 2)));
typedef int Ints __attribute__((ext_vector_type(REGISTER_BYTES / 4)));
#define AS(type, x) __builtin_astype(x, type)
#else
#define REGISTER_BYTES 0
#endif

// The host sets DOT_VNNI and DOT_AMX if the CPU has those instructions, which the compiler may not
// know. They are written in assembly for that reason.
#define USE_VNNI (DOT_VNNI && REGISTER_BYTES == 64)
#define USE_AMX (DOT_AMX && USE_VNNI)
