// Six bits: each plane has one quad in its low six bits. The top two bits of planes 0 to 2 make up
// quad 6, and those of planes 3 to 5 make up quad 7.
#define QUAD_q6(PLANE, quad) \
    ((quad) < 6 ? PLANE(quad) & 0x3f3f3f3fu : Q6_TOP_BITS(PLANE, ((quad)-6) * 3))

#define Q6_TOP_BITS(PLANE, first)                                                \
    ((PLANE(first) >> 6 & 0x03030303u) | (PLANE(first + 1) >> 4 & 0x0c0c0c0cu) | \
     (PLANE(first + 2) >> 2 & 0x30303030u))
