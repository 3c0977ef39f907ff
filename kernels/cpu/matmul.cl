// out[rows, n] = in[rows, k] * weights[k, n] + bias, one work item per panel and group of rows.
// Each sum runs over k in order whatever the tile, so a row's bits do not depend on its batch.

#define ITEM_COLUMNS panel_columns
#define PANEL_VECTORS (panel_columns / 16)
#define MAX_TILE_ROWS 8

// Loops with constant bounds, so that a tile unrolls into registers.
#define FOR_TILE_ROWS(r) UNROLL for (uint r = 0; r < MAX_TILE_ROWS; r++) if (r < rows)
#define FOR_TILE_VECTORS(v) UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) if (v < vectors)

// A chunk of a panel, small enough to stay in the cache while every tile of rows passes over it.
typedef struct {
    global const char* weights;
    uint inputs;
    global const char* in;  // The inputs for this chunk, in row 0.
    uint in_bytes;          // From one row to the next.
    const uint* in_rows;    // As in RowMap.
    uint first_row;         // Of the tile.
} Chunk;

INLINE global const char* tile_input(Chunk chunk, uint r) {
    if (chunk.in_rows != 0)
        return chunk.in + (size_t)chunk.in_rows[chunk.first_row + r] * chunk.in_bytes;
    return chunk.in + chunk.first_row * chunk.in_bytes + r * chunk.in_bytes;
}

// Weights are prefetched, so that memory works while the registers do. A single row fetches all
// that lies PREFETCH_BYTES ahead of it. More rows pass over a chunk several times. The first passes
// then each fetch some quarters of the next chunk, and `ahead` is null for the others. Two or three
// rows may make only one pass for each vector of columns, so those passes fetch more.
INLINE uint fetched_quarters(int format, uint rows, uint vectors) {
    return rows == 1 ? (PREFETCH_BYTES != 0 ? 4 : 0) : rows < 4 ? vectors : 1;
}

INLINE void add_float_tile(int format, uint rows, uint vectors, uint first_vector, Chunk chunk,
                           global const char* ahead, float16 tile[][PANEL_VECTORS]) {
    const uint input_bytes = block_bytes(format) / block_inputs;
    const uint bytes = input_bytes * fetched_quarters(format, rows, vectors) / 4;
    for (size_t k = 0; k < chunk.inputs; k++) {
        UNROLL for (uint line = 0; line < 4; line++) {
            if (line * 64 < bytes && (rows == 1 || ahead != 0))
                PREFETCH(ahead + k * bytes + line * 64);
        }
        float16 weights[PANEL_VECTORS];
        FOR_TILE_VECTORS(v) {
            weights[v] = read_weights(format, chunk.weights + k * input_bytes, first_vector + v);
        }
        FOR_TILE_ROWS(r) {
            const float16 input = ((global const float*)tile_input(chunk, r))[k];
            FOR_TILE_VECTORS(v) tile[r][v] = fma(input, weights[v], tile[r][v]);
        }
    }
}

// Fetches quad `quad`'s share of block `block`, so that the fetches are spread out.
INLINE void prefetch_quad(int format, uint rows, uint vectors, global const char* ahead,
                          size_t block, uint quad) {
    if (rows > 1 && ahead == 0) return;
    const uint bytes = block_bytes(format) * fetched_quarters(format, rows, vectors) / 4;
    const uint lines = (bytes + 63) / 64;
    UNROLL for (uint i = 0; i < 5; i++) {
        const uint line = lines * quad / 8 + i;
        if (line < lines * (quad + 1) / 8) PREFETCH(ahead + block * bytes + line * 64);
    }
}

INLINE void add_quantized_tile(int format, uint rows, uint vectors, uint first_vector, Chunk chunk,
                               global const char* ahead, float16 tile[][PANEL_VECTORS]) {
    for (uint b = 0; b < chunk.inputs / block_inputs; b++) {
        global const char* block = chunk.weights + b * block_bytes(format);
        global const struct QuantBlock* in[MAX_TILE_ROWS];
        int16 dots[MAX_TILE_ROWS][PANEL_VECTORS];
        FOR_TILE_ROWS(r) {
            in[r] = (global const struct QuantBlock*)tile_input(chunk, r) + b;
            FOR_TILE_VECTORS(v) dots[r][v] = dot_start(format, in[r]->sum);
        }
        UNROLL for (uint quad = 0; quad < block_inputs / 4; quad++) {
            prefetch_quad(format, rows, vectors, ahead, b, quad);
            FOR_TILE_VECTORS(v) {
                const uint16 weights = read_quads(format, block, quad, first_vector + v);
                FOR_TILE_ROWS(r)
                dots[r][v] = dot_add(format, dots[r][v], weights, in[r]->quants[quad]);
            }
        }
        FOR_TILE_VECTORS(v) {
            const float16 scales = load_halves(block, first_vector + v);
            FOR_TILE_ROWS(r) {
                const float16 dot = convert_float16(dot_finish(format, dots[r][v], in[r]->sum));
                tile[r][v] = fma(dot, scales * in[r]->scale, tile[r][v]);
            }
        }
    }
}

// Adds a chunk's products to `rows` rows of sums, `vectors` vectors at a time.
INLINE void add_rows(int format, uint rows, uint vectors, Chunk chunk, uint* fetched,
                     float16 sums[][PANEL_VECTORS]) {
    const uint chunk_bytes = chunk.inputs / block_inputs * block_bytes(format);
    _Pragma("nounroll") for (uint first = 0; first < PANEL_VECTORS; first += vectors) {
        const uint quarter = *fetched;
        *fetched += fetched_quarters(format, rows, vectors);
        global const char* ahead = rows == 1 ? chunk.weights + PREFETCH_BYTES
                                   : quarter < 4
                                       ? chunk.weights + chunk_bytes + chunk_bytes / 4 * quarter
                                       : (global const char*)0;
        float16 tile[MAX_TILE_ROWS][PANEL_VECTORS];
        FOR_TILE_ROWS(r) FOR_TILE_VECTORS(v) tile[r][v] = sums[r][first + v];
        if (is_quantized(format))
            add_quantized_tile(format, rows, vectors, first, chunk, ahead, tile);
        else
            add_float_tile(format, rows, vectors, first, chunk, ahead, tile);
        FOR_TILE_ROWS(r) FOR_TILE_VECTORS(v) sums[r][first + v] = tile[r][v];
    }
}

INLINE void write_panel_row(uint mode, uint panel, const float16* values, global float16* row) {
    if (mode == output_gated) {
        UNROLL for (uint v = 0; v < PANEL_VECTORS; v += 2) {
            // Not `.even` and `.odd`, on which Oclgrind's check of unwritten values crashes.
            Floats pair[2] = {{values[v]}, {values[v + 1]}}, gates, gated;
            UNROLL for (uint i = 0; i < 16; i++) {
                gates.at[i] = pair[i / 8].at[i % 8 * 2];
                gated.at[i] = pair[i / 8].at[i % 8 * 2 + 1];
            }
            row[(panel * PANEL_VECTORS + v) / 2] = silu_vector(gates.vector) * gated.vector;
        }
        return;
    }
    row += panel * PANEL_VECTORS;
    UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) {
        if (mode == output_gelu)
            row[v] = gelu_vector(values[v]);
        else if (mode == output_add)
            row[v] += values[v];
        else
            row[v] = values[v];
    }
}

// The chunk of a panel that starts at input `first`, for row `row`.
INLINE Chunk chunk_at(int format, Work work, RowMap map, global const char* in,
                      global const char* matrix, uint panel, uint row, uint first, uint inputs) {
    const uint in_block_bytes = is_quantized(format) ? sizeof(struct QuantBlock) : block_inputs * 4;
    const uint in_bytes = work.params.inputs / block_inputs * in_block_bytes;
    return (Chunk){panel_at(format, matrix, work.params.inputs, panel) +
                       first * block_bytes(format) / block_inputs,
                   min(inputs, work.params.inputs - first),
                   in + first * in_block_bytes / block_inputs,
                   in_bytes,
                   map.in,
                   row};
}

// The panels take turns of about 2 KiB, which keeps a stream running from memory for each.
INLINE void multiply_one_row(int format, Work work, RowMap map, global const char* in,
                             global const char* matrix, float16 sums[][PANEL_VECTORS]) {
    const uint turn = STREAMS == 1           ? work.params.inputs
                      : is_quantized(format) ? block_inputs
                                             : 2048 * block_inputs / block_bytes(format);
    for (uint k = 0; k < work.params.inputs; k += turn) {
        for (uint c = 0; c < work.columns; c++) {
            Chunk chunk =
                chunk_at(format, work, map, in, matrix, work.column + c, work.first, k, turn);
            chunk.inputs = turn;  // It divides the inputs; as a constant it unrolls the loops.
            uint fetched = 0;
            add_rows(format, 1, PANEL_VECTORS, chunk, &fetched, sums + c);
        }
    }
}

INLINE void multiply_rows(int format, Work work, RowMap map, global const char* in,
                          global const char* matrix, float16 sums[][PANEL_VECTORS]) {
    const uint inputs = CHUNK_BLOCKS * block_inputs;
    for (uint k = 0; k < work.params.inputs; k += inputs) {
        uint fetched = 0;
        for (uint r = 0; r < work.count;) {
            const Chunk chunk =
                chunk_at(format, work, map, in, matrix, work.column, work.first + r, k, inputs);
            const uint left = work.count - r;
            if (left >= TILE_ROWS) {
                add_rows(format, TILE_ROWS, TILE_VECTORS, chunk, &fetched, sums + r);
                r += TILE_ROWS;
            } else if (TILE_ROWS > 4 && left >= 4) {
                add_rows(format, 4, TILE_VECTORS, chunk, &fetched, sums + r);
                r += 4;
            } else if (TILE_ROWS > 3 && left == 3) {
                add_rows(format, 3, TILE_VECTORS, chunk, &fetched, sums + r);
                r += 3;
            } else if (TILE_ROWS > 2 && left >= 2) {
                add_rows(format, 2, TILE_VECTORS, chunk, &fetched, sums + r);
                r += 2;
            } else {
                add_rows(format, 1, PANEL_VECTORS, chunk, &fetched, sums + r);
                r += 1;
            }
        }
    }
}

INLINE void multiply(int format, Work work, RowMap map, global const char* in,
                     global const char* matrix, global const float* bias, global float* out) {
    // One for each row or for each column: there is never more than one of both.
    float16 sums[LARGER(MATMUL_ROWS, STREAMS)][PANEL_VECTORS];
    const uint count = work.count * work.columns;
    for (uint i = 0; i < count; i++)
        UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) sums[i][v] = 0.0f;
    if (work.count == 1)
        multiply_one_row(format, work, map, in, matrix, sums);
    else
        multiply_rows(format, work, map, in, matrix, sums);

    for (uint i = 0; i < count; i++) {
        const uint row = mapped_row(map.out, work.first + (work.count == 1 ? 0 : i));
        const uint panel = work.column + (work.count == 1 ? i : 0);
        global const float16* biases = (global const float16*)bias + panel * PANEL_VECTORS;
        float16 values[PANEL_VECTORS];
        UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) values[v] =
            (sums[i][v] + biases[v]) * work.params.scale;
        write_panel_row(work.params.mode, panel, values,
                        (global float16*)(out + (size_t)row * work.params.outputs));
    }
}
