// A segment's sum for 8-bit levels and many rows, with AVX2. PMADDUBSW needs the weights' signs
// moved to the activations, and dot.cl does that with a negation, which takes a turn at the ports
// that can multiply. Here the activation's bits are flipped instead, which any port can do:
//     |w| * ~a = w * a - |w|   for w < 0
// All rows fall short by the same sum of |w|, so their sums start from that and are exact.
#if REGISTER_BYTES == 32

#define BYTE_TILE_ROWS 4

// The levels of 16 columns.
typedef struct {
    int16 magnitudes[segment_blocks][RUN_QUADS];
    int16 signs[segment_blocks][RUN_QUADS];  // All ones for a negative level.
    int16 factors[segment_blocks];
    int16 shortfalls[segment_blocks];  // Of each block, or of the one superblock.
} SplitLevels;

INLINE bool has_byte_levels(int format) {
    return coding_of(format).zero == 128;
}

INLINE void split_levels(int format, Chunk chunk, uint v, SplitLevels* split) {
    const Coding coding = coding_of(format);
    int16 shortfall = 0;
    for (uint run = 0; run < chunk.end / block_inputs; run++) {
        int16 negatives = 0;  // Pairs of shorts.
        UNROLL for (uint quad = 0; quad < RUN_QUADS; quad++) {
            const int16 levels = as_int16(
                read_quads(coding, run_at(format, chunk.weights, run), quad, v) ^ EACH_BYTE(128));
#define SIGNS(part) AS(Ints, AS(Bytes, levels.part) >> 7)
#define MAGNITUDES(part) \
    AS(Ints, NEGATE_WHERE_NEGATIVE(AS(Bytes, levels.part), AS(Bytes, levels.part)))
#define SUM_NEGATIVES(part) AS(Ints, PMADDUBSW(AS(Bytes, magnitudes.part), -AS(Bytes, signs.part)))
            const int16 signs = split->signs[run][quad] = EACH_REGISTER(SIGNS);
            const int16 magnitudes = split->magnitudes[run][quad] = EACH_REGISTER(MAGNITUDES);
            negatives += EACH_REGISTER(SUM_NEGATIVES);
        }
        const int16 factor =
            has_superblocks(format) ? read_factors(coding, chunk.weights, run, v) : 1;
        split->factors[run] = pair_of_shorts(factor, factor);
        shortfall =
            dot_shorts(has_superblocks(format) ? shortfall : 0, negatives, split->factors[run]);
        split->shortfalls[has_superblocks(format) ? 0 : run] = shortfall;
    }
}

INLINE Ints add_split_quad(Ints sums, Ints magnitudes, Ints signs, int quad, Ints factors) {
    sums += PMADDWD(PMADDUBSW(AS(Bytes, magnitudes), AS(Bytes, signs ^ quad)), AS(Shorts, factors));
    __asm__ volatile("" : "+v"(sums));  // As in add_products().
    return sums;
}

// Adds the products of a tile's rows and the columns of vector v to their sums.
INLINE void add_split_tile(int format, uint v, Chunk chunk, const SplitLevels* split,
                           float16 sums[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    const uint rows = BYTE_TILE_ROWS, runs = inputs_in_block(format) / block_inputs;
    global const struct QuantBlocks* in[BYTE_TILE_ROWS];
    float16 tile[BYTE_TILE_ROWS];
    FOR_TILE_ROWS(r) in[r] = (global const void*)tile_input(chunk, r), tile[r] = 0.0f;
    _Pragma("nounroll") for (size_t b = 0; b < chunk.end / inputs_in_block(format); b++) {
        int16 dots[BYTE_TILE_ROWS];
        FOR_TILE_ROWS(r) dots[r] = split->shortfalls[b];
        _Pragma("nounroll") for (size_t run = b; run < b + runs; run++) {
            const int16 factors =
                has_superblocks(format) ? split->factors[run] : pair_of_shorts(1, 1);
            UNROLL for (size_t quad = 0; quad < RUN_QUADS; quad++) {
                const int16 magnitudes = split->magnitudes[run][quad],
                            signs = split->signs[run][quad];
                FOR_TILE_ROWS(r) {
                    const int quants = in[r]->quants[run * RUN_QUADS + quad];
#define ADD_QUAD(part) \
    add_split_quad(dots[r].part, magnitudes.part, signs.part, quants, factors.part)
                    dots[r] = EACH_REGISTER(ADD_QUAD);
                }
            }
        }
        const float16 scales =
            read_scales(coding, chunk.weights + panel_bytes(format, b * block_inputs), v);
        FOR_TILE_ROWS(r) {
            tile[r] = has_superblocks(format)
                          ? convert_float16(dots[r]) * scales
                          : add_block_sum(coding, tile[r], dots[r], scales, 0.0f, in[r], b);
        }
    }
    FOR_TILE_ROWS(r) sums[r][v] = add_segment(format, chunk, r, tile[r], sums[r][v]);
}

// Adds a segment's products to as many of `count` rows as make whole tiles, and returns how many.
INLINE uint add_segment_by_splitting(int format, Chunk chunk, uint count,
                                     float16 sums[][PANEL_VECTORS]) {
    const uint tiles = rows_in_tiles(count, BYTE_TILE_ROWS) / BYTE_TILE_ROWS;
    Fetch fetch = fetch_after(format, chunk, tiles * PANEL_VECTORS);
    _Pragma("nounroll") for (uint v = 0; v < PANEL_VECTORS; v++) {
        SplitLevels split;
        split_levels(format, chunk, v, &split);
        Chunk tile = chunk;
        for (uint i = 0; i < tiles; i++, tile.first_row += BYTE_TILE_ROWS) {
            fetch_portion(&fetch);
            add_split_tile(format, v, tile, &split, sums + i * BYTE_TILE_ROWS);
        }
    }
    return tiles * BYTE_TILE_ROWS;
}

#endif
