// Four bits: each plane has one quad in its low halves, and the next in its high halves.
#define QUAD_q4(PLANE, quad) (PLANE((quad) / 2) >> (quad) % 2 * 4 & 0x0f0f0f0fu)
