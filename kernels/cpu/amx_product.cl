// The sums of integer_product.cl, with the dot products of 16 rows at a time from the matrix unit.
// Moving a tile of results out of that unit and scaling it takes longer than the products do. So
// the vector units work on one tile's results while the matrix unit makes the next one's.
#if USE_AMX

#define FOR_UNIT_ROWS(r) UNROLL for (uint r = 0; r < matrix_unit_rows; r++)
#define SEGMENT_QUADS (segment_inputs / 4)

// Starts the dot products of one block in tile `t`, with tiles `rows` and `columns` as its
// operands.
#define START_BLOCK(t, rows, columns, in, levels) \
    TILE_ZERO(t);                                 \
    TILE_LOAD(rows, in, chunk.in_bytes);          \
    TILE_LOAD(columns, levels, 64);               \
    TILE_ADD_SIGNED(t, rows, columns)

INLINE void add_block_sums(int format, Chunk chunk, uint b, uint v, const int16* dots,
                           float16* tile) {
    const Coding coding = coding_of(format);
    global const char* block = chunk.weights + panel_bytes(format, b * block_inputs);
    const float16 scales = read_scales(coding, block, v);
    const float16 minimums = coding.has_minimum ? read_minimums(block, v) : 0.0f;
    global const char* in = tile_input(chunk, 0);
    FOR_UNIT_ROWS(r) {
        tile[r] = add_block_sum(coding, tile[r], dots[r], scales, minimums,
                                (global const void*)(in + r * (size_t)chunk.in_bytes), b);
    }
}

// `count` is a multiple of 16, and a segment has an even number of blocks.
INLINE void add_blocks_by_tiles(int format, Chunk chunk, uint count,
                                float16 sums[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    const uint blocks = chunk.end / block_inputs;
    Fetch fetch = fetch_after(format, chunk, blocks * (1 + count / matrix_unit_rows * 2));
    Bytes levels[PANEL_VECTORS][SEGMENT_QUADS];
    for (uint b = 0; b < blocks; b++) {
        fetch_portion(&fetch);
        FOR_PANEL_VECTORS(v) UNROLL for (uint quad = 0; quad < RUN_QUADS; quad++) {
            const uint16 stored = read_quads(coding, run_at(format, chunk.weights, b), quad, v);
            levels[v][b * RUN_QUADS + quad] = AS(Bytes, stored) - (char)coding.zero;
        }
    }

    int16 dots[2][matrix_unit_rows];
    START_BLOCK(0, 2, 6, tile_input(chunk, 0), levels[0]);
    for (uint row = 0; row < count; row += matrix_unit_rows, chunk.first_row += matrix_unit_rows) {
        global const char* in = tile_input(chunk, 0);
        global const char* next_in =
            row + matrix_unit_rows < count ? tile_input(chunk, matrix_unit_rows) : in;
        _Pragma("nounroll") for (uint v = 0; v < PANEL_VECTORS; v++) {
            float16 tile[matrix_unit_rows];
            FOR_UNIT_ROWS(r) tile[r] = 0.0f;
            _Pragma("nounroll") for (uint b = 0; b < blocks; b += 2) {
                fetch_portion(&fetch);
                START_BLOCK(1, 3, 7, in + (b + 1) * block_inputs, levels[v] + (b + 1) * RUN_QUADS);
                TILE_STORE(0, dots[0], 64);
                add_block_sums(format, chunk, b, v, dots[0], tile);

                const bool last = b + 2 == blocks;
                START_BLOCK(
                    0, 2, 6,
                    !last                   ? in + (b + 2) * block_inputs
                    : v + 1 < PANEL_VECTORS ? in
                                            : next_in,
                    !last ? levels[v] + (b + 2) * RUN_QUADS : levels[(v + 1) % PANEL_VECTORS]);
                TILE_STORE(1, dots[1], 64);
                add_block_sums(format, chunk, b + 1, v, dots[1], tile);
            }
            FOR_UNIT_ROWS(r) sums[row + r][v] += tile[r];
        }
    }
}

// A level times its factor does not fit a byte, so it is written as two digits that do:
// high * 2^digit_bits + low. The matrix unit then sums a whole superblock for each digit.
INLINE uint digit_bits(Coding coding) {
    return coding.has_minimum ? 3 : 8;
}

// `factor` is in both halves of each word. Unsigned levels are small enough to be multiplied by
// each octal digit of the factor where they lie, with no carry from one byte into the next.
INLINE void split_into_digits(Coding coding, uint16 levels, int16 factor, uint16* high,
                              uint16* low) {
    if (coding.has_minimum) {
        *high = AS(uint16, AS(Shorts, levels) * (AS(Shorts, factor) >> 3));
        *low = AS(uint16, AS(Shorts, levels) * (AS(Shorts, factor) & (short)7));
        return;
    }
    const uint even_bytes = 0x00ff00ff;
    const Shorts zero = (short)coding.zero;
    const uint16 even = AS(uint16, (AS(Shorts, levels & even_bytes) - zero) * AS(Shorts, factor));
    const uint16 odd =
        AS(uint16, (AS(Shorts, levels >> 8 & even_bytes) - zero) * AS(Shorts, factor));
    *high = (even >> 8 & even_bytes) | (odd & ~even_bytes);
    *low = (even & even_bytes) | (odd << 8 & ~even_bytes);
}

INLINE void unpack_digits(int format, Chunk chunk, uint v, Fetch* fetch,
                          uint16 digits[2][SEGMENT_QUADS]) {
    const Coding coding = coding_of(format);
    int16 factors[16];
    UNROLL for (uint g = 0; g < group_count(coding); g++) {
        const int16 factor = read_factors(coding, chunk.weights, g, v);
        factors[g] = pair_of_shorts(factor, factor);
    }
    _Pragma("nounroll") for (uint run = 0; run < segment_blocks; run++) {
        fetch_portion(fetch);
        UNROLL for (uint quad = 0; quad < RUN_QUADS; quad++) {
            const uint at = run * RUN_QUADS + quad;
            const uint group =
                run * (block_inputs / coding.group_inputs) + quad * 4 / coding.group_inputs;
            split_into_digits(coding,
                              read_quads(coding, run_at(format, chunk.weights, run), quad, v),
                              factors[group], &digits[0][at], &digits[1][at]);
        }
    }
}

// The dot products of 16 rows with a vector of the columns, which are still to be scaled and added.
typedef struct {
    const int16 (*dots)[matrix_unit_rows];  // Of the high digits and of the low ones.
    global const char* in;                  // The next row to be done.
    float16* sums;                          // Of the first row.
    float16 scales, minimums;
    Pairs pairs;
} Results;

INLINE void add_results(Coding coding, Chunk chunk, Results* results, uint first, uint rows) {
    if (results->sums == 0) return;
    UNROLL for (uint r = first; r < first + rows; r++) {
        global const struct QuantSuperblock* in = (global const void*)results->in;
        const int16 dot = (results->dots[0][r] << digit_bits(coding)) + results->dots[1][r];
        const float16 sum =
            superblock_sum(coding, dot, results->scales, results->minimums, &results->pairs, in);
        float16* total = results->sums + r * PANEL_VECTORS;
        *total = fma(sum, (float16)(in->scale), *total);
        results->in += chunk.in_bytes;
        __asm__("" : "+r"(results->in));  // One pointer that moves is cheaper than 16 offsets.
    }
}

// Multiplies the rows' `quarter`th 64 inputs, which tile `rows` holds, by both digits.
#define ADD_QUARTER(quarter, rows)                 \
    TILE_LOAD(6, digits[v][0] + (quarter)*16, 64); \
    if (coding.has_minimum)                        \
        TILE_ADD_UNSIGNED(0, rows, 6);             \
    else                                           \
        TILE_ADD_SIGNED(0, rows, 6);               \
    TILE_LOAD(7, digits[v][1] + (quarter)*16, 64); \
    TILE_ADD_UNSIGNED(1, rows, 7);                 \
    add_results(coding, chunk, &waiting, (quarter)*4, 4)

// The digits of this many vectors of columns are 16 KiB, and stay in the first-level cache.
#define AMX_VECTORS 2

INLINE void add_superblock_by_tiles(int format, Chunk chunk, uint count,
                                    float16 sums[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    Fetch fetch =
        fetch_after(format, chunk, PANEL_VECTORS * (segment_blocks + count / matrix_unit_rows));
    Factors factors;
    if (coding.has_minimum) unpack_factors(format, false, chunk.weights, &factors);
    uint16 digits[AMX_VECTORS][2][SEGMENT_QUADS];
    int16 dots[2][2][matrix_unit_rows];
    Results waiting = {0};
    uint turn = 0;
    _Pragma("nounroll") for (uint first = 0; first < PANEL_VECTORS; first += AMX_VECTORS) {
        _Pragma("nounroll") for (uint v = 0; v < AMX_VECTORS; v++)
            unpack_digits(format, chunk, first + v, &fetch, digits[v]);
        for (uint row = 0; row < count; row += matrix_unit_rows) {
            global const char* in = tile_input(chunk, row);
            TILE_LOAD(2, in, chunk.in_bytes);
            TILE_LOAD(3, in + 64, chunk.in_bytes);
            TILE_LOAD(4, in + 128, chunk.in_bytes);
            TILE_LOAD(5, in + 192, chunk.in_bytes);
            _Pragma("nounroll") for (uint v = 0; v < AMX_VECTORS; v++, turn ^= 1) {
                fetch_portion(&fetch);
                TILE_ZERO(0);
                TILE_ZERO(1);
                ADD_QUARTER(0, 2);
                ADD_QUARTER(1, 3);
                ADD_QUARTER(2, 4);
                ADD_QUARTER(3, 5);
                TILE_STORE(0, dots[turn][0], 64);
                TILE_STORE(1, dots[turn][1], 64);
                waiting = (Results){dots[turn], in, &sums[row][first + v],
                                    read_scales(coding, chunk.weights, first + v)};
                if (!coding.has_minimum) continue;
                waiting.minimums = read_minimums(chunk.weights, first + v);
                waiting.pairs = factors.pairs[first + v];
            }
        }
    }
    add_results(coding, chunk, &waiting, 0, matrix_unit_rows);
}

#endif
