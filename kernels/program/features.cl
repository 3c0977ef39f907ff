// Compares the vendor's instructions that the program was built with against plain code, on the
// device. No cycle runs it. One work-group sets `faults[lane]` to how many results differ.

INLINE uint scrambled(uint number) {
    number = (number + 1) * 0x9e3779b1u;
    number = (number ^ number >> 15) * 0x85ebca6bu;
    // Some are the ends of a byte's range.
    return number % 8 == 0 ? EACH_BYTE(0x7f + (number >> 8 & 1)) : number ^ number >> 13;
}

INLINE uint4 scrambled4(uint number) {
    return (uint4)(scrambled(4 * number), scrambled(4 * number + 1), scrambled(4 * number + 2),
                   scrambled(4 * number + 3));
}

DEFINE_LOOK_UP(look_up_plainly, uint4)

kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) WITH_SUBGROUPS void check_lanes(
    global uint* faults) {
    local float shared[FOLD_FLOATS];
    const Work work = {.shared = shared};
    uint count = 0;
    for (uint mask = 1; mask < MAX_NEIGHBOURS; mask *= 2)
        count += swap_lanes(work, scrambled(LANE), mask) != scrambled(LANE ^ mask);
    for (uint i = LANE; i < 16 * TEAM; i += TEAM) {
        const uint4 a = scrambled4(i), b = scrambled4(~i);
        count +=
            any(add_dots(as_int4(b) >> 8, a, b.x) != add_dots_portably(as_int4(b) >> 8, a, b.x));
        const Coding coding = {.table = {b.x, b.y, b.z, b.w}};
        count += any(look_up_columns(coding, a & EACH_BYTE(15)) !=
                     look_up_plainly(coding, a & EACH_BYTE(15)));
        const uint2 halves = (uint2)(a.x, a.y) & 0xbfffbfffu;  // None is NaN.
        count += any(halves_to_floats(halves) != vload_half4(0, (const private half*)&halves));
    }
    faults[LANE] = count;
}

#if MATRIX_UNIT
kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) WITH_SUBGROUPS void check_matrix_unit(
    global uint* faults) {
    local int staged[STAGED_WORDS] __attribute__((aligned(64)));
    for (uint i = LANE; i < STAGED_WORDS; i += TEAM) staged[i] = scrambled(~i);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint column = lane_column() * RUN_QUADS;
    uint4 levels[RUN_QUADS];
    UNROLL for (uint q = 0; q < RUN_QUADS; q++) levels[q] =
        scrambled4(column + (MATRIX_UNIT == BY_NVIDIA ? LANE % 4 + q % 2 * 4 : q));

    uint count = 0;
    UNROLL for (uint form = 0; form < 3; form++) {
        const uint first = form == 2 ? 4 : 0, quads = form == 0 ? 8 : 4;
        int4 dots[LANE_ROWS];
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) dots[r] = (int4)(r, 1, 2, 3);
        add_unit_dots(levels, staged, first, quads, dots);
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
            int4 plain = (int4)(r, 1, 2, 3);
            for (uint q = first; q < first + quads; q++)
                plain = add_dots_portably(plain, scrambled4(column + q),
                                          staged[lane_row(r) * chunk_words + q]);
            count += any(dots[r] != plain);
        }
    }
    faults[LANE] = count;
}
#endif
