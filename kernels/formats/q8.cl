// Eight bits: each plane is one quad.
#define QUAD_q8(PLANE, quad) PLANE(quad)
