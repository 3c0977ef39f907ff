// Integer dot products for 16 columns at once. After dot_prepare(), a block's sum is
//     dot_finish(dot_add(... dot_add(dot_start(), quad 0) ..., quad 7)),
// where a quad is four unsigned weights of each column against four signed activations. The sum is
// exact, so all versions give the same bits.

// One row's block of activations.
typedef struct {
    global const struct QuantBlock* block;
    int start;
    // For 8-bit weights with AVX2.
    union {
        int8 all;
        int at[block_inputs / 4];
    } sizes, flips;
} DotInput;

#if DOT_SIMD && defined(__AVX2__) && !(DOT_VNNI && defined(__AVX512F__))

typedef char Bytes __attribute__((vector_size(32)));
#define as_bytes(x) __builtin_astype(x, Bytes)

// Two 8-bit products could overflow 16 bits, so a negative activation hands its sign to the weight.
// Flipping the weight's bits makes it -w - 1, at one cheap instruction, and `start` makes up for
// the ones. The same flip takes away the 128 that stands for zero.
INLINE void dot_prepare(int format, global const struct QuantBlock* block, DotInput* in) {
    in->block = block;
    in->start = -quant_zero(format) * block->sum;
    if (format != format_q8) return;
    const Bytes quants = as_bytes(vload8(0, block->quants));
    const int8 negative = __builtin_astype(quants < 0, int8);
    in->sizes.all = __builtin_astype(__builtin_ia32_psignb256(quants, quants), int8);
    in->flips.all = negative ^ (int)0x80808080u;
    const long4 parts = __builtin_astype(
        __builtin_ia32_psadbw256(as_bytes(in->sizes.all & negative), as_bytes((int8)(0))), long4);
    const long2 halves = parts.lo + parts.hi;
    in->start = (int)(halves.x + halves.y);
    // Broadcasts are free from memory, and dear from a register.
    __asm__ volatile("" : "+m"(in->sizes), "+m"(in->flips));
}

// Sums neighbouring products of unsigned and signed bytes into 16 bits, where they must fit.
INLINE short16 pair_products(int8 unsigned_bytes, int8 signed_bytes) {
    return __builtin_ia32_pmaddubsw256(as_bytes(unsigned_bytes), as_bytes(signed_bytes));
}

INLINE int8 widen_pairs(short16 pairs) {
    return __builtin_ia32_pmaddwd256(pairs, (short16)(1));
}

INLINE int8 dot_add8(int format, int8 sums, int8 weights, const DotInput* in, uint quad) {
    if (format == format_q8)
        return sums + widen_pairs(pair_products(in->sizes.at[quad], weights ^ in->flips.at[quad]));
    const short16 pairs = pair_products(weights, in->block->quants[quad]);
    // A whole block of 4-bit products fits 16 bits, so those are widened once, at the end.
    return format == format_q4 ? as_int8(as_short16(sums) + pairs) : sums + widen_pairs(pairs);
}

INLINE int16 dot_start(int format, const DotInput* in) {
    return format == format_q4 ? 0 : in->start;
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, const DotInput* in, uint quad) {
    int8 low = dot_add8(format, sums.lo, as_int8(weights.lo), in, quad);
    int8 high = dot_add8(format, sums.hi, as_int8(weights.hi), in, quad);
    // This pins the order. Left free, the compiler finishes one sum at a time and spills the rest.
    __asm__ volatile("" : "+x"(low), "+x"(high));
    return (int16)(low, high);
}

INLINE int16 dot_finish(int format, int16 sums, const DotInput* in) {
    if (format != format_q4) return sums;
    return (int16)(widen_pairs(as_short16(sums.lo)), widen_pairs(as_short16(sums.hi))) + in->start;
}

#else

INLINE void dot_prepare(int format, global const struct QuantBlock* block, DotInput* in) {
    in->block = block;
    in->start = -quant_zero(format) * block->sum;
}

INLINE int16 dot_start(int format, const DotInput* in) {
    return (int16)(in->start);
}

INLINE int16 dot_add(int format, int16 sums, uint16 weights, const DotInput* in, uint quad) {
    const int activations = in->block->quants[quad];
#if DOT_VNNI && defined(__AVX512F__)
    // The compiler may not know that this CPU has the instruction; the host has checked.
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"((int16)(activations)));
    return sums;
#else
    const int4 a = convert_int4(as_char4(activations));
    const int16 w = as_int16(weights);
    return sums + (w & 255) * a.x + (w >> 8 & 255) * a.y + (w >> 16 & 255) * a.z +
           (w >> 24 & 255) * a.w;
#endif
}

INLINE int16 dot_finish(int format, int16 sums, const DotInput* in) {
    return sums;
}

#endif
