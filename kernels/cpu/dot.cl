// Integer dot products for 16 columns at once. A block's sum is
//     dot_finish(dot_add(... dot_add(dot_start(), quad 0) ..., quad 7)),
// where a quad is four unsigned weights of each column against four signed activations. The sum is
// exact, so all versions give the same bits.

#if DOT_VNNI && defined(__AVX512F__)

INLINE int16 dot_start(int format, int activation_sum) {
    return (int16)(-quant_zero(format) * activation_sum);
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, int activations) {
    // The compiler may not know that this CPU has the instruction; the host has checked.
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"((int16)(activations)));
    return sums;
}

INLINE int16 dot_finish(int format, int16 sums, int activation_sum) {
    return sums;
}

#elif DOT_SIMD && defined(__AVX2__)

// One register, seen as each width of integer, and the instructions on it.
#ifdef __AVX512BW__
#define REGISTER_BYTES 64
#define PMADDUBSW __builtin_ia32_pmaddubsw512
#define PMADDWD __builtin_ia32_pmaddwd512
// As `?:`, this would take three instructions and not one.
#define NEGATE_WHERE_NEGATIVE(x, signs) \
    __builtin_ia32_selectb_512(__builtin_ia32_cvtb2mask512(signs), -(x), x)
#else
#define REGISTER_BYTES 32
#define PMADDUBSW __builtin_ia32_pmaddubsw256
#define PMADDWD __builtin_ia32_pmaddwd256
#define NEGATE_WHERE_NEGATIVE __builtin_ia32_psignb256
#endif
typedef char Bytes __attribute__((ext_vector_type(REGISTER_BYTES)));
typedef short Shorts __attribute__((ext_vector_type(REGISTER_BYTES / 2)));
typedef int Ints __attribute__((ext_vector_type(REGISTER_BYTES / 4)));
#define AS(type, x) __builtin_astype(x, type)

INLINE Ints widen_pairs(Shorts pairs) {
    return PMADDWD(pairs, (Shorts)(1));
}

// PMADDUBSW sums neighbouring products of unsigned and signed bytes in 16 bits, which must hold it.
INLINE Ints add_products(int format, Ints sums, Bytes weights, Bytes activations) {
    // A whole block of 4-bit products fits 16 bits, so those are widened once, at the end.
    if (quant_bits(format) == 4)
        return AS(Ints, AS(Shorts, sums) + PMADDUBSW(weights, activations));
    if (quant_bits(format) < 8) return sums + widen_pairs(PMADDUBSW(weights, activations));
    // Two 8-bit products could overflow, so the weights hand their signs to the activations.
    const Bytes signs = weights ^ (char)0x80;
    return sums + widen_pairs(PMADDUBSW(NEGATE_WHERE_NEGATIVE(signs, signs),
                                        NEGATE_WHERE_NEGATIVE(activations, signs)));
}

INLINE int16 dot_start(int format, int activation_sum) {
    return 0;
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, int activations) {
    const Bytes quad = AS(Bytes, (Ints)(activations));
#if REGISTER_BYTES == 64
    sums = add_products(format, sums, AS(Bytes, weights), quad);
    // This pins the order. Left free, the compiler finishes one sum at a time and spills the rest.
    __asm__ volatile("" : "+v"(sums));
    return sums;
#else
    int8 low = add_products(format, sums.lo, AS(Bytes, weights.lo), quad);
    int8 high = add_products(format, sums.hi, AS(Bytes, weights.hi), quad);
    __asm__ volatile("" : "+x"(low), "+x"(high));  // The same.
    return (int16)(low, high);
#endif
}

INLINE int16 dot_finish(int format, int16 sums, int activation_sum) {
    if (quant_bits(format) == 8) return sums;
#if REGISTER_BYTES == 64
    if (quant_bits(format) == 4) sums = widen_pairs(AS(Shorts, sums));
#else
    if (quant_bits(format) == 4)
        sums = (int16)(widen_pairs(AS(Shorts, sums.lo)), widen_pairs(AS(Shorts, sums.hi)));
#endif
    return sums - quant_zero(format) * activation_sum;
}

#else

INLINE int16 dot_start(int format, int activation_sum) {
    return (int16)(-quant_zero(format) * activation_sum);
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, int activations) {
    const int4 a = convert_int4(as_char4(activations));
    const int16 w = as_int16(weights);
    return sums + (w & 255) * a.x + (w >> 8 & 255) * a.y + (w >> 16 & 255) * a.z +
           (w >> 24 & 255) * a.w;
}

INLINE int16 dot_finish(int format, int16 sums, int activation_sum) {
    return sums;
}

#endif
