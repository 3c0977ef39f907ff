// A superblock's sum for 8-bit levels and many rows, with AVX2. That has no instruction for their
// dot product, and the one in dot.cl takes three turns at the ports that can multiply. Winograd's
// inner product takes one. For a quad of weights w and one of activations a, as shorts,
//     (w0 + a1)(w1 + a0) + (w2 + a3)(w3 + a2)
// is their dot product plus two surpluses: w0 w1 + w2 w3, which all rows share, and a0 a1 + a2 a3,
// which all columns share. Those are taken out again, so the sums are exact. With blocks of 32 that
// would have to be done eight times as often, which undoes the gain.
#if REGISTER_BYTES == 32

#define WINOGRAD_TILE_ROWS 4
#define SEGMENT_QUADS (segment_inputs / 4)

// The levels of 16 columns, multiplied by their factors.
typedef struct {
    int16 quads[SEGMENT_QUADS][2];  // The pairs (w0, w2) and (w1, w3).
    uint16 surplus;
} WideWeights;

typedef struct {
    union {
        Ints runs[segment_blocks];
        int quads[SEGMENT_QUADS];
    } pairs[2];  // (a0, a2) and (a1, a3).
    int surplus;
} WideRow;

INLINE bool suits_winograd(int format) {
    return has_superblocks(format) && coding_of(format).zero == 128;
}

// The signed bytes at the even or at the odd places.
INLINE Shorts every_second_byte(Shorts bytes, bool odd) {
    return (odd ? bytes : bytes << 8) >> 8;
}

INLINE void widen_weights(int format, global const char* block, uint v, WideWeights* wide) {
    const Coding coding = coding_of(format);
    uint16 surplus = 0;
    for (uint run = 0; run < segment_blocks; run++) {
        const int16 factor = read_factors(coding, block, run, v);
        const int16 factors = pair_of_shorts(factor, factor);
        UNROLL for (uint quad = 0; quad < RUN_QUADS; quad++) {
            const uint16 levels =
                read_quads(coding, run_at(format, block, run), quad, v) ^ EACH_BYTE(128);
            int16* pairs = wide->quads[run * RUN_QUADS + quad];
#define WIDEN(part) \
    AS(Ints, every_second_byte(AS(Shorts, levels.part), odd) * AS(Shorts, factors.part))
            UNROLL for (uint odd = 0; odd < 2; odd++) pairs[odd] = EACH_REGISTER(WIDEN);
            surplus += as_uint16(dot_shorts(0, pairs[0], pairs[1]));
        }
    }
    wide->surplus = surplus;
}

INLINE void widen_row(global const Shorts* quants, WideRow* wide) {
    int8 products = 0;
    UNROLL for (uint run = 0; run < segment_blocks; run++) {
        const Shorts even = every_second_byte(quants[run], false);
        const Shorts odd = every_second_byte(quants[run], true);
        wide->pairs[0].runs[run] = AS(Ints, even);
        wide->pairs[1].runs[run] = AS(Ints, odd);
        products += PMADDWD(even, odd);
    }
    wide->surplus = fold_int_sum4(products.lo + products.hi);
}

// The sum is unsigned, as it may wrap around on its way.
INLINE uint8 add_wide_quad(uint8 sum, Ints even, Ints odd, const WideRow* row, uint quad) {
    sum += AS(uint8, PMADDWD(AS(Shorts, even) + AS(Shorts, (Ints)(row->pairs[1].quads[quad])),
                             AS(Shorts, odd) + AS(Shorts, (Ints)(row->pairs[0].quads[quad]))));
    __asm__ volatile("" : "+v"(sum));  // As in add_products().
    return sum;
}

// Adds the products of a tile's rows and the columns of vector v to their sums.
INLINE void add_wide_tile(int format, uint v, Chunk chunk, const WideWeights* weights,
                          const WideRow* in, float16 sums[][PANEL_VECTORS]) {
    const uint rows = WINOGRAD_TILE_ROWS;
    uint16 dots[WINOGRAD_TILE_ROWS];
    FOR_TILE_ROWS(r) dots[r] = -weights->surplus - (uint)in[r].surplus;
    _Pragma("unroll 8") for (uint quad = 0; quad < SEGMENT_QUADS; quad++) {
        const int16 even = weights->quads[quad][0], odd = weights->quads[quad][1];
        FOR_TILE_ROWS(r) {
            dots[r].lo = add_wide_quad(dots[r].lo, even.lo, odd.lo, in + r, quad);
            dots[r].hi = add_wide_quad(dots[r].hi, even.hi, odd.hi, in + r, quad);
        }
    }
    const float16 scales = read_scales(coding_of(format), chunk.weights, v);
    FOR_TILE_ROWS(r) {
        const float16 sum = convert_float16(as_int16(dots[r])) * scales;
        sums[r][v] = add_segment(format, chunk, r, sum, sums[r][v]);
    }
}

// Adds a segment's products to as many of `count` rows as make whole tiles, and returns how many.
INLINE uint add_segment_by_winograd(int format, Chunk chunk, uint count,
                                    float16 sums[][PANEL_VECTORS]) {
    const uint tiles = count / WINOGRAD_TILE_ROWS;
    Fetch fetch = fetch_after(format, chunk, tiles * PANEL_VECTORS);
    WideWeights weights[PANEL_VECTORS];
    _Pragma("nounroll") for (uint v = 0; v < PANEL_VECTORS; v++) {
        widen_weights(format, chunk.weights, v, weights + v);
    }
    for (uint tile = 0; tile < tiles; tile++) {
        WideRow in[WINOGRAD_TILE_ROWS];
        _Pragma("nounroll") for (uint r = 0; r < WINOGRAD_TILE_ROWS; r++) {
            widen_row((global const Shorts*)tile_input(chunk, r), in + r);
        }
        _Pragma("nounroll") for (uint v = 0; v < PANEL_VECTORS; v++) {
            fetch_portion(&fetch);
            add_wide_tile(format, v, chunk, weights + v, in, sums + tile * WINOGRAD_TILE_ROWS);
        }
        chunk.first_row += WINOGRAD_TILE_ROWS;
    }
    return tiles * WINOGRAD_TILE_ROWS;
}

#endif
