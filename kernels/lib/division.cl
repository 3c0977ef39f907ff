// Correctly rounded quotients and square roots. OpenCL allows a driver's to be off by 2.5 and 3
// ulp, so they are done in integers unless the device offers the exact ones.

// A finite number other than 0, without its sign: mantissa * 2^(exponent - 150), where the
// mantissa has 24 bits.
typedef struct {
    ulong mantissa;
    int exponent;
} Unpacked;

INLINE bool can_unpack(float x) {
    return (as_uint(x) & INT_MAX) - 1 < 0x7f7fffffu;
}

INLINE Unpacked unpack_float(float x) {
    const uint bits = as_uint(x) & INT_MAX;
    if (bits >> 23 != 0) return (Unpacked){(bits & 0x7fffff) | 0x800000, bits >> 23};
    const int shift = clz(bits) - 8;
    return (Unpacked){bits << shift, 1 - shift};
}

// The float nearest to mantissa * 2^(exponent - 152), for a mantissa of 26 bits whose lowest is set
// if anything has been cut off.
INLINE uint round_to_float(uint mantissa, int exponent) {
    if (exponent >= 255) return 0x7f800000;
    const uint shift = 2 + clamp(1 - exponent, 0, 25);
    const uint rounded = (mantissa + (1u << (shift - 1)) - 1 + (mantissa >> shift & 1)) >> shift;
    return ((uint)max(exponent - 1, 0) << 23) + rounded;
}

static float divide_in_integers(float a, float b) {
    if (!can_unpack(a) || !can_unpack(b))  // Only the signs of the others matter then.
        return (can_unpack(a) ? copysign(1.0f, a) : a) / (can_unpack(b) ? copysign(1.0f, b) : b);
    const Unpacked x = unpack_float(a), y = unpack_float(b);
    const int is_smaller = x.mantissa < y.mantissa;
    const ulong dividend = x.mantissa << (25 + is_smaller), quotient = dividend / y.mantissa;
    const uint magnitude = round_to_float(quotient | (quotient * y.mantissa != dividend),
                                          x.exponent - y.exponent + 127 - is_smaller);
    return as_float(magnitude | ((as_uint(a) ^ as_uint(b)) & 0x80000000u));
}

static float root_in_integers(float a) {
    if (!can_unpack(a) || as_int(a) < 0) return sqrt(a);
    const Unpacked x = unpack_float(a);
    const ulong square = x.mantissa << (28 - (x.exponent & 1));
    ulong root = 0;
    for (ulong bit = 1 << 25; bit != 0; bit /= 2)
        root |= (root | bit) * (root | bit) <= square ? bit : 0;
    return as_float(round_to_float(root | (root * root != square), (x.exponent + 127) / 2));
}

INLINE float divide_scalar(float a, float b) {
    return EXACT_DIVISION ? a / b : divide_in_integers(a, b);
}

INLINE floatv divide_vector(floatv a, floatv b) {
#if EXACT_DIVISION
    return a / b;
#else
    Floats quotients = {a}, divisors = {b};
    for (uint i = 0; i < VECTOR; i++)
        quotients.at[i] = divide_in_integers(quotients.at[i], divisors.at[i]);
    return quotients.vector;
#endif
}

INLINE float square_root(float x) {
    return EXACT_DIVISION ? sqrt(x) : root_in_integers(x);
}

// What a norm multiplies by, given the sum of `count` squares.
INLINE float inverse_deviation(float squares, uint count, float epsilon) {
    return divide_scalar(1.0f, square_root(divide_scalar(squares, count) + epsilon));
}
