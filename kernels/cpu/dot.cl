// Integer dot products for 16 columns at once. A quad is four unsigned weights of each column
// against four signed activations. Every sum is exact, so all versions give the same bits.
//
// dot_add() adds two quads. What is quickest to add them to depends on the instructions, on how
// large the weights are, and on whether the result is to be multiplied by a factor. `Dot` says:
// either to the total itself, or to a partial sum that starts as 0 and goes to dot_merge() after
// some quads.

typedef struct {
    uint largest;        // Of the weights.
    uint partial_quads;  // 0 if there is no partial sum.
    int zero;            // The total is too large by this times the sum of the activations.
} Dot;

INLINE int16 pair_of_shorts(int16 low, int16 high) {
    return (low & 0xffff) | high << 16;
}

#if USE_VNNI

// A partial sum that fits a short is multiplied and added in one instruction, and not in three.
INLINE bool fits_short(uint largest, uint quads) {
    return largest * 127 * 4 * quads <= SHRT_MAX;
}

// For weights that are their level plus `zero`, and groups of `quads` quads with one factor.
INLINE Dot dot_of(uint largest, int zero, bool has_factor, uint quads) {
    return (Dot){largest, !has_factor ? 0 : fits_short(largest, 4) ? 4 : quads, zero};
}

// A factor as dot_add() and dot_merge() take it.
INLINE int16 dot_factor(Dot dot, int16 factor) {
    return fits_short(dot.largest, dot.partial_quads) ? pair_of_shorts(factor, 0) : factor;
}

INLINE int16 dot_add(Dot dot, int16 sums, const uint16 weights[2], int2 activations, int16 factor) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights[0]), "v"((int16)(activations.x)));
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights[1]), "v"((int16)(activations.y)));
    return sums;
}

// Adds the products of two pairs of shorts.
INLINE int16 dot_shorts(int16 sums, int16 a, int16 b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

// The same with one pair for all columns, which the instruction itself reads and broadcasts.
INLINE int16 dot_shorts_at(int16 sums, int16 a, global const int* b) {
    __asm__("vpdpwssd %2%{1to16%}, %1, %0" : "+v"(sums) : "v"(a), "m"(*b));
    return sums;
}

INLINE int16 dot_merge(Dot dot, int16 total, int16 partial, int16 factor) {
    if (!fits_short(dot.largest, dot.partial_quads)) return total + partial * factor;
    return dot_shorts(total, partial, factor);
}

#elif REGISTER_BYTES != 0

#if REGISTER_BYTES == 64
#define PMADDUBSW __builtin_ia32_pmaddubsw512
#define PMADDWD __builtin_ia32_pmaddwd512
// As `?:`, this would take three instructions and not one.
#define NEGATE_WHERE_NEGATIVE(x, signs) \
    __builtin_ia32_selectb_512(__builtin_ia32_cvtb2mask512(signs), -(x), x)
#define EACH_REGISTER(F) F(s0123456789abcdef)
#else
#define PMADDUBSW __builtin_ia32_pmaddubsw256
#define PMADDWD __builtin_ia32_pmaddwd256
#define NEGATE_WHERE_NEGATIVE __builtin_ia32_psignb256
#define EACH_REGISTER(F) (int16)(F(lo), F(hi))
#endif

// PMADDUBSW sums neighbouring products in 16 bits, so a partial sum is a pair of shorts. It takes
// as many quads as cannot overflow it. Even one quad of 8-bit weights could, so those are made
// signed, and hand their signs to the activations.
INLINE Dot dot_of(uint largest, int zero, bool has_factor, uint quads) {
    const uint partial_quads = largest < 16 ? quads : largest < 32 ? 4 : 0;
    return (Dot){largest, partial_quads, largest < 64 ? zero : 0};
}

INLINE int16 dot_factor(Dot dot, int16 factor) {
    return pair_of_shorts(factor, factor);
}

INLINE Shorts multiply_quad(Dot dot, Bytes weights, int activations) {
    const Bytes quad = AS(Bytes, (Ints)(activations)), signs = weights ^ (char)0x80;
    if (dot.largest < 64) return PMADDUBSW(weights, quad);
    return PMADDUBSW(NEGATE_WHERE_NEGATIVE(signs, signs), NEGATE_WHERE_NEGATIVE(quad, signs));
}

INLINE Ints add_products(Dot dot, Ints sums, Bytes first, Bytes second, int2 activations,
                         Shorts factor) {
    const Shorts a = multiply_quad(dot, first, activations.x);
    const Shorts b = multiply_quad(dot, second, activations.y);
    if (dot.partial_quads != 0)
        sums = AS(Ints, AS(Shorts, sums) + a + b);
    else if (dot.largest < 64)
        sums += PMADDWD(a + b, factor);
    else
        sums += PMADDWD(a, factor) + PMADDWD(b, factor);
    // This pins the order. Left free, the compiler finishes one sum at a time and spills the rest.
    __asm__ volatile("" : "+v"(sums));
    return sums;
}

INLINE int16 dot_add(Dot dot, int16 sums, const uint16 weights[2], int2 activations, int16 factor) {
#define ADD_PRODUCTS(part)                                                               \
    add_products(dot, sums.part, AS(Bytes, weights[0].part), AS(Bytes, weights[1].part), \
                 activations, AS(Shorts, factor.part))
    return EACH_REGISTER(ADD_PRODUCTS);
}

INLINE int16 dot_shorts(int16 sums, int16 a, int16 b) {
#define MULTIPLY_SHORTS(part) PMADDWD(AS(Shorts, a.part), AS(Shorts, b.part))
    return sums + EACH_REGISTER(MULTIPLY_SHORTS);
}

INLINE int16 dot_merge(Dot dot, int16 total, int16 partial, int16 factor) {
    return dot_shorts(total, partial, factor);
}

#else

INLINE Dot dot_of(uint largest, int zero, bool has_factor, uint quads) {
    return (Dot){largest, has_factor ? quads : 0, zero};
}

INLINE int16 dot_factor(Dot dot, int16 factor) {
    return factor;
}

INLINE int16 dot_add(Dot dot, int16 sums, const uint16 weights[2], int2 activations, int16 factor) {
    UNROLL for (uint i = 0; i < 2; i++) {
        const int4 a = convert_int4(as_char4(i == 0 ? activations.x : activations.y));
        const int16 w = as_int16(weights[i]);
        sums +=
            (w & 255) * a.x + (w >> 8 & 255) * a.y + (w >> 16 & 255) * a.z + (w >> 24 & 255) * a.w;
    }
    return sums;
}

INLINE int16 dot_shorts(int16 sums, int16 a, int16 b) {
    return sums + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
}

INLINE int16 dot_merge(Dot dot, int16 total, int16 partial, int16 factor) {
    return total + partial * factor;
}

#endif

#if !USE_VNNI
INLINE int16 dot_shorts_at(int16 sums, int16 a, global const int* b) {
    return dot_shorts(sums, a, (int16)(*b));
}
#endif
