// A segment's sum for a quantised matrix.
// - With blocks of 32, each block's integer dot product is scaled and added in a chain of fma.
// - A superblock is summed in integers as a whole, factors and all, and is scaled once.

#define RUN_QUADS (block_inputs / 4)

// The levels of a segment, a byte each. Several rows unpack them once and share them.
typedef uint16 Levels[segment_blocks][RUN_QUADS][PANEL_VECTORS];

// The factors of every two groups as shorts, to be multiplied by the sums of the groups'
// activations: the minimum factors, or else what takes the levels' zero out again.
typedef struct {
    int16 of_groups[8];
} Pairs;

// A superblock's factors.
typedef struct {
    int16 of_group[16][PANEL_VECTORS];
    Pairs pairs[PANEL_VECTORS];
} Factors;

INLINE Dot dot_of_format(int format) {
    const Coding coding = coding_of(format);
    return dot_of(coding.largest, coding.zero, has_superblocks(format), coding.group_inputs / 4);
}

// Where the planes of a segment's `run`th 32 inputs start.
INLINE global const char* run_at(int format, global const char* segment, uint run) {
    if (has_superblocks(format)) return segment + run_offset(coding_of(format), run);
    return segment + panel_bytes(format, run * block_inputs) + run_offset(coding_of(format), 0);
}

// Levels of eight bits are a byte each already.
INLINE bool is_worth_unpacking(int format) {
    return is_quantized(format) && coding_of(format).bits < 8;
}

INLINE void unpack_levels(int format, Chunk chunk, Fetch* fetch, Levels levels) {
    for (uint run = 0; run < chunk.end / block_inputs; run++) {
        fetch_portion(fetch);
        global const char* planes = run_at(format, chunk.weights, run);
        FOR_PANEL_VECTORS(v) UNROLL for (uint quad = 0; quad < RUN_QUADS; quad++) {
            levels[run][quad][v] = read_quads(coding_of(format), planes, quad, v);
        }
    }
}

INLINE void unpack_factors(int format, bool fetches, global const char* block, Factors* factors) {
    const Coding coding = coding_of(format);
    const Dot dot = dot_of_format(format);
    for (uint v = 0; v < PANEL_VECTORS; v++) {
        const uint share = PAD(run_offset(coding, 0) / PANEL_VECTORS, 64);
        if (fetches) fetch_ahead(format, block + v * share, share, 0, 1);
        UNROLL for (uint g = 0; g < group_count(coding); g += 2) {
            int16 paired[2];
            UNROLL for (uint i = 0; i < 2; i++) {
                const int16 factor = read_factors(coding, block, g + i, v);
                factors->of_group[g + i][v] = dot_factor(dot, factor);
                paired[i] = coding.has_minimum
                                ? read_factors(coding, block, group_count(coding) + g + i, v)
                                : factor * -dot.zero;
            }
            factors->pairs[v].of_groups[g / 2] = pair_of_shorts(paired[0], paired[1]);
        }
    }
}

// Adds the dot products of one run of 32 inputs to `totals`. `levels` is null if they are to be
// read from the matrix.
INLINE void add_run(int format, uint rows, uint vectors, uint first_vector, Chunk chunk, uint run,
                    const Levels levels, const Factors* factors, Fetch* fetch,
                    int16 totals[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    const Dot dot = dot_of_format(format);
    global const char* planes = run_at(format, chunk.weights, run);
    int16 partials[MAX_TILE_ROWS][PANEL_VECTORS];
    UNROLL for (uint quad = 0; quad < RUN_QUADS; quad += 2) {
        const uint group =
            run * (block_inputs / coding.group_inputs) + quad * 4 / coding.group_inputs;
        FOR_TILE_VECTORS(v) {
            if (rows == 1) {
                const uint scales = has_superblocks(format) ? 0 : scale_bytes(coding);
                fetch_ahead(format, planes - scales, scales + coding.bits * PLANE_BYTES,
                            quad / 2 * PANEL_VECTORS + v, RUN_QUADS / 2 * PANEL_VECTORS);
            } else {
                fetch_lines(fetch);
            }
            uint16 weights[2];
            UNROLL for (uint i = 0; i < 2; i++) {
                weights[i] = levels != 0 ? levels[run][quad + i][first_vector + v]
                                         : read_quads(coding, planes, quad + i, first_vector + v);
            }
            const int16 factor = has_superblocks(format)
                                     ? factors->of_group[group][first_vector + v]
                                     : dot_factor(dot, 1);
            FOR_TILE_ROWS(r) {
                global const int* quants =
                    (global const int*)tile_input(chunk, r) + run * RUN_QUADS;
                const int2 in = (int2)(quants[quad], quants[quad + 1]);
                if (dot.partial_quads == 0) {
                    totals[r][v] = dot_add(dot, totals[r][v], weights, in, factor);
                    continue;
                }
                if (quad % dot.partial_quads == 0) partials[r][v] = 0;
                partials[r][v] = dot_add(dot, partials[r][v], weights, in, factor);
                if ((quad + 2) % dot.partial_quads == 0)
                    totals[r][v] = dot_merge(dot, totals[r][v], partials[r][v], factor);
            }
        }
    }
}

// Adds a block's exact dot product to a segment's sum.
INLINE float16 add_block_sum(Coding coding, float16 sum, int16 dot, float16 scales,
                             float16 minimums, global const struct QuantBlocks* in, uint block) {
    sum = fma(convert_float16(dot), scales * in->scales[block], sum);
    if (!coding.has_minimum) return sum;
    return fma(-minimums, (float16)((float)in->sums[block] * in->scales[block]), sum);
}

INLINE void add_blocks_tile(int format, uint rows, uint vectors, uint first_vector, Chunk chunk,
                            const Levels levels, Fetch* fetch, float16 tile[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    for (uint b = chunk.first / block_inputs; b < chunk.end / block_inputs; b++) {
        if (rows > 1) fetch_portion(fetch);
        global const char* block = chunk.weights + panel_bytes(format, b * block_inputs);
        global const struct QuantBlocks* in[MAX_TILE_ROWS];
        int16 dots[MAX_TILE_ROWS][PANEL_VECTORS];
        FOR_TILE_ROWS(r) {
            in[r] = (global const struct QuantBlocks*)tile_input(chunk, r);
            FOR_TILE_VECTORS(v) dots[r][v] = -dot_of_format(format).zero * in[r]->sums[b];
        }
        add_run(format, rows, vectors, first_vector, chunk, b, levels, 0, fetch, dots);
        FOR_TILE_VECTORS(v) {
            const float16 scales = read_scales(coding, block, first_vector + v);
            const float16 minimums =
                coding.has_minimum ? read_minimums(block, first_vector + v) : 0.0f;
            FOR_TILE_ROWS(r) {
                tile[r][v] =
                    add_block_sum(coding, tile[r][v], dots[r][v], scales, minimums, in[r], b);
            }
        }
    }
}

INLINE int16 add_pairs(Coding coding, int16 total, const Pairs* pairs,
                       global const struct QuantSuperblock* in) {
    global const int* sums = coding.group_inputs == 16 ? in->sums_of_16 : in->sums_of_32;
    UNROLL for (uint pair = 0; pair < group_count(coding) / 2; pair++) {
        total = dot_shorts_at(total, pairs->of_groups[pair], sums + pair);
    }
    return total;
}

// A superblock's sum from its exact dot product, still to be multiplied by the activations' scale.
INLINE float16 superblock_sum(Coding coding, int16 dot, float16 scales, float16 minimums,
                              const Pairs* pairs, global const struct QuantSuperblock* in) {
    const float16 sum = convert_float16(dot) * scales;
    if (!coding.has_minimum) return sum;
    return fma(convert_float16(add_pairs(coding, 0, pairs, in)), -minimums, sum);
}

// Sets `tile` to a superblock's sums, from what add_run() has made of all its runs.
INLINE void finish_superblock_tile(int format, uint rows, uint vectors, uint first_vector,
                                   Chunk chunk, const Factors* factors, int16 dots[][PANEL_VECTORS],
                                   float16 tile[][PANEL_VECTORS]) {
    const Coding coding = coding_of(format);
    FOR_TILE_VECTORS(v) {
        const uint index = first_vector + v;
        const Pairs pairs = factors->pairs[index];
        const float16 scales = read_scales(coding, chunk.weights, index);
        const float16 minimums = coding.has_minimum ? read_minimums(chunk.weights, index) : 0.0f;
        FOR_TILE_ROWS(r) {
            global const struct QuantSuperblock* in = (global const void*)tile_input(chunk, r);
            if (dot_of_format(format).zero != 0)
                dots[r][v] = add_pairs(coding, dots[r][v], &pairs, in);
            tile[r][v] = superblock_sum(coding, dots[r][v], scales, minimums, &pairs, in);
        }
    }
}

INLINE void set_superblock_tile(int format, uint rows, uint vectors, uint first_vector, Chunk chunk,
                                const Levels levels, const Factors* factors, Fetch* fetch,
                                float16 tile[][PANEL_VECTORS]) {
    int16 dots[MAX_TILE_ROWS][PANEL_VECTORS];
    FOR_TILE_ROWS(r) FOR_TILE_VECTORS(v) dots[r][v] = 0;
    _Pragma("nounroll") for (uint run = 0; run < segment_blocks; run++) {
        if (rows > 1) fetch_portion(fetch);
        add_run(format, rows, vectors, first_vector, chunk, run, levels, factors, fetch, dots);
    }
    finish_superblock_tile(format, rows, vectors, first_vector, chunk, factors, dots, tile);
}
