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

typedef char Bytes __attribute__((vector_size(32)));
#define as_bytes(x) __builtin_astype(x, Bytes)

// Sums neighbouring products of unsigned and signed bytes into 16 bits, where they must fit.
INLINE short16 pair_products(uint8 unsigned_bytes, int8 signed_bytes) {
    return __builtin_ia32_pmaddubsw256(as_bytes(unsigned_bytes), as_bytes(signed_bytes));
}

INLINE int8 widen_pairs(short16 pairs) {
    return __builtin_ia32_pmaddwd256(pairs, (short16)(1));
}

INLINE int8 dot_add8(int format, int8 sums, uint8 weights, int8 activations) {
    // A whole block of 4-bit products fits 16 bits, so those are widened once, at the end.
    if (format == format_q4) return as_int8(as_short16(sums) + pair_products(weights, activations));
    if (format == format_q6) return sums + widen_pairs(pair_products(weights, activations));
    // Two 8-bit products could overflow, so the weights hand their signs to the activations.
    const Bytes signed_weights = as_bytes(weights ^ 0x80808080u);
    const Bytes sizes = __builtin_ia32_psignb256(signed_weights, signed_weights);
    const Bytes flipped = __builtin_ia32_psignb256(as_bytes(activations), signed_weights);
    return sums + widen_pairs(pair_products(__builtin_astype(sizes, uint8),
                                            __builtin_astype(flipped, int8)));
}

INLINE int16 dot_start(int format, int activation_sum) {
    return 0;
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, int activations) {
    int8 low = dot_add8(format, sums.lo, weights.lo, (int8)(activations));
    int8 high = dot_add8(format, sums.hi, weights.hi, (int8)(activations));
    // This pins the order. Left free, the compiler finishes one sum at a time and spills the rest.
    __asm__ volatile("" : "+x"(low), "+x"(high));
    return (int16)(low, high);
}

INLINE int16 dot_finish(int format, int16 sums, int activation_sum) {
    if (format == format_q8) return sums;
    if (format == format_q4)
        sums = (int16)(widen_pairs(as_short16(sums.lo)), widen_pairs(as_short16(sums.hi)));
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
