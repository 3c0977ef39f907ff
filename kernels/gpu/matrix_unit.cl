// How the lanes share a tile of a product, and the int8 matrix instructions. Each lane ends with
// four columns by LANE_ROWS rows. Integer sums are exact, so every version gives the same bits.

#define LANE_ROWS 8
#define TILE_ROWS STAGED_CHUNKS
#define TILE_COLUMNS (TEAM * 4 * LANE_ROWS / TILE_ROWS)

// The lanes that one instruction joins have UNIT_COLUMNS by UNIT_ROWS of the tile.
#if MATRIX_UNIT == BY_AMD
#define UNIT_LANES 32
#define UNIT_COLUMNS 64
#elif MATRIX_UNIT == BY_INTEL
#define UNIT_LANES 8
#define UNIT_COLUMNS 32
#else
#define UNIT_LANES 32
#define UNIT_COLUMNS 32
#endif
#define UNIT_ROWS (UNIT_LANES * 4 * LANE_ROWS / UNIT_COLUMNS)

INLINE uint first_unit_row() {
    return LANE / UNIT_LANES / (TILE_COLUMNS / UNIT_COLUMNS) * UNIT_ROWS;
}

// The first of this lane's columns in the tile.
INLINE uint lane_column() {
    const uint place = MATRIX_UNIT >= BY_AMD ? LANE % (UNIT_COLUMNS / 4) : LANE % UNIT_LANES / 4;
    return LANE / UNIT_LANES % (TILE_COLUMNS / UNIT_COLUMNS) * UNIT_COLUMNS + place * 4;
}

// This lane's `r`th row in the tile.
INLINE uint lane_row(uint r) {
    if (MATRIX_UNIT == BY_AMD) return first_unit_row() + 2 * r + LANE % UNIT_LANES / 16;
    if (MATRIX_UNIT == BY_INTEL) return first_unit_row() + r;
    return first_unit_row() + r / 2 * 8 + LANE % 4 * 2 + r % 2;
}

// add_unit_dots() adds the dot products over `quads` quads of a run, 4 or 8, from `first` on.
// `staged` is where the run starts in the tile's first row. `levels` has this lane's part of the
// run: all eight quads, or with NVIDIA's unit only quads LANE % 4 and LANE % 4 + 4.
#if MATRIX_UNIT == BY_NVIDIA

// The instruction multiplies 16 columns by 8 rows. Lane 4g + t has columns g and g + 8, and gets
// rows 2t and 2t + 1. So two instructions take a lane's four columns.
INLINE int4 multiply_fragments(int4 sums, uint2 low, uint2 high, int2 rows, uint quads) {
    int a = sums.x, b = sums.y, c = sums.z, d = sums.w;
    if (quads == 8) {
        __asm__ volatile(
            "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
            : "r"(low.x), "r"(low.y), "r"(high.x), "r"(high.y), "r"(rows.x), "r"(rows.y));
    } else {
        __asm__ volatile(
            "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 "
            "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
            : "r"(low.x), "r"(low.y), "r"(rows.x));
    }
    return (int4)(a, b, c, d);
}

INLINE void add_unit_dots(const uint4* levels, local const int* staged, uint first, uint quads,
                          int4* dots) {
    const uint4 low = levels[first / 4], high = levels[1];
    staged += (first_unit_row() + LANE % UNIT_LANES / 4) * chunk_words + first + LANE % 4;
    UNROLL for (uint r = 0; r < LANE_ROWS; r += 2, staged += 8 * chunk_words) {
        const int2 rows = (int2)(staged[0], quads == 8 ? staged[4] : 0);
        const int4 even = dots[r], odd = dots[r + 1];
        const int4 left =
            multiply_fragments((int4)(even.x, odd.x, even.y, odd.y), low.xy, high.xy, rows, quads);
        const int4 right =
            multiply_fragments((int4)(even.z, odd.z, even.w, odd.w), low.zw, high.zw, rows, quads);
        dots[r] = (int4)(left.xz, right.xz);
        dots[r + 1] = (int4)(left.yw, right.yw);
    }
}

#elif MATRIX_UNIT

#if MATRIX_UNIT == BY_INTEL
int8 __attribute__((overloadable)) intel_sub_group_i8_i8_matrix_mad_k32(int8 a, int8 b, int8 sums);
#endif

// These instructions give a lane eight rows of one column, so each of its columns takes one.
INLINE void add_unit_dots(const uint4* levels, local const int* staged, uint first, uint quads,
                          int4* dots) {
    UNROLL for (uint c = 0; c < 4; c++) {
        int8 sums, column, rows;
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) sums[r] = dots[r][c];
        UNROLL for (uint q = 0; q < RUN_QUADS; q++) column[q] =
            q < quads ? levels[first + q][c] : 0;
#if MATRIX_UNIT == BY_AMD
        rows = vload8(0, staged + (first_unit_row() + LANE % 16) * chunk_words + first);
        sums =
            __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, rows.lo, true, column.lo, sums, false);
        if (quads == 8)
            sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, rows.hi, true, column.hi, sums,
                                                              false);
#else
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) rows[r] =
            staged[lane_row(r) * chunk_words + first + LANE % UNIT_LANES];
        sums = intel_sub_group_i8_i8_matrix_mad_k32(rows, column, sums);
#endif
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) dots[r][c] = sums[r];
    }
}

#endif
