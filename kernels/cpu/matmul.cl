// out[rows, n] = in[rows, k] * weights[k, n] + bias, one work item per panel and group of rows.
// Each segment of k is summed from 0, and the segments are added in order, whatever the tile. So a
// row's bits do not depend on its batch, and a GPU can give the segments to its lanes.

// Adds a chunk's products for `vectors` vectors of columns to `tile`.
INLINE void add_tile(int format, uint rows, uint vectors, uint first, Chunk chunk,
                     const Levels levels, const Factors* factors, Fetch* fetch,
                     float16 tile[][PANEL_VECTORS]) {
    if (has_superblocks(format))
        set_superblock_tile(format, rows, vectors, first, chunk, levels, factors, fetch, tile);
    else if (is_quantized(format))
        add_blocks_tile(format, rows, vectors, first, chunk, levels, fetch, tile);
    else
        add_float_tile(format, rows, vectors, first, chunk, fetch, tile);
}

// The segment of a panel that starts at input `first`.
INLINE Chunk segment_at(int format, Work work, RowMap map, global const char* in,
                        global const char* matrix, uint panel, uint first) {
    return (Chunk){panel_at(format, matrix, work.params.inputs, panel) + panel_bytes(format, first),
                   0,
                   has_superblocks(format) ? segment_inputs
                                           : min(work.params.inputs - first, (uint)segment_inputs),
                   in + input_bytes(format, first),
                   input_bytes(format, work.params.inputs),
                   map.in,
                   work.first};
}

// A single row reads up to STREAMS panels side by side. They take turns of 32 inputs or about 2
// KiB, which keeps a stream running from memory for each.
#define FOR_STREAMS(c) \
    _Pragma("nounroll") for (uint c = 0; c < (STREAMS == 1 ? 1 : work.columns); c++)

INLINE Chunk in_stream(int format, Work work, Chunk chunk, uint c) {
    chunk.weights += (size_t)c * panel_bytes(format, work.params.inputs);
    return chunk;
}

INLINE void sum_superblock_streams(int format, Work work, Chunk segment,
                                   float16 parts[][PANEL_VECTORS]) {
    Factors factors[STREAMS];
    int16 dots[STREAMS][PANEL_VECTORS];
    FOR_STREAMS(c) {
        unpack_factors(format, true, in_stream(format, work, segment, c).weights, factors + c);
        FOR_PANEL_VECTORS(v) dots[c][v] = 0;
    }
    _Pragma("nounroll") for (uint run = 0; run < segment_blocks; run++) {
        FOR_STREAMS(c) {
            add_run(format, 1, PANEL_VECTORS, 0, in_stream(format, work, segment, c), run, 0,
                    factors + c, 0, dots + c);
        }
    }
    FOR_STREAMS(c) {
        finish_superblock_tile(format, 1, PANEL_VECTORS, 0, in_stream(format, work, segment, c),
                               factors + c, dots + c, parts + c);
    }
}

INLINE void sum_streams(int format, Work work, Chunk segment, float16 parts[][PANEL_VECTORS]) {
    const uint turn = STREAMS == 1           ? segment_inputs
                      : is_quantized(format) ? block_inputs
                                             : 2048 / panel_bytes(format, 1);
    UNROLL for (uint c = 0; c < STREAMS; c++) FOR_PANEL_VECTORS(v) parts[c][v] = 0.0f;
    for (uint k = 0; k < segment.end; k += turn) {
        FOR_STREAMS(c) {
            Chunk chunk = in_stream(format, work, segment, c);
            if (STREAMS != 1) chunk.first = k, chunk.end = k + turn;
            float16 tile[1][PANEL_VECTORS];
            FOR_PANEL_VECTORS(v) tile[0][v] = parts[c][v];
            add_tile(format, 1, PANEL_VECTORS, 0, chunk, 0, 0, 0, tile);
            FOR_PANEL_VECTORS(v) parts[c][v] = tile[0][v];
        }
    }
}

INLINE void multiply_one_row(int format, Work work, RowMap map, global const char* in,
                             global const char* matrix, float16 sums[][PANEL_VECTORS]) {
    for (uint start = 0; start < work.params.inputs; start += segment_inputs) {
        const Chunk segment = segment_at(format, work, map, in, matrix, work.column, start);
        float16 parts[STREAMS][PANEL_VECTORS];
        if (has_superblocks(format))
            sum_superblock_streams(format, work, segment, parts);
        else
            sum_streams(format, work, segment, parts);
        FOR_STREAMS(c)
        FOR_PANEL_VECTORS(v) sums[c][v] = add_segment(format, segment, 0, parts[c][v], sums[c][v]);
    }
}

// Adds a segment's products to `rows` rows of sums.
INLINE void add_rows(int format, uint rows, uint vectors, Chunk chunk, const Levels levels,
                     const Factors* factors, Fetch* fetch, float16 sums[][PANEL_VECTORS]) {
    _Pragma("nounroll") for (uint first = 0; first < PANEL_VECTORS; first += vectors) {
        float16 tile[MAX_TILE_ROWS][PANEL_VECTORS];
        FOR_TILE_ROWS(r) FOR_TILE_VECTORS(v) tile[r][v] = 0.0f;
        add_tile(format, rows, vectors, first, chunk, is_worth_unpacking(format) ? levels : 0,
                 factors, fetch, tile);
        FOR_TILE_ROWS(r) FOR_TILE_VECTORS(v) {
            sums[r][first + v] = add_segment(format, chunk, r, tile[r][v], sums[r][first + v]);
        }
    }
}

INLINE void add_segment_by_vectors(int format, Chunk chunk, uint count,
                                   float16 sums[][PANEL_VECTORS]) {
    // A last tile of one row takes no part in fetching the next segment.
    const uint tiles = max((count + TILE_ROWS - 2) / TILE_ROWS, 1u);
    const uint passes = tiles * (PANEL_VECTORS / TILE_VECTORS) + is_worth_unpacking(format);
    const uint portions = chunk.end / (is_quantized(format) ? block_inputs : FLOAT_FETCH_INPUTS);
    Fetch fetch = fetch_after(format, chunk, passes * portions);
    Levels levels;
    Factors factors;
    if (is_worth_unpacking(format)) unpack_levels(format, chunk, &fetch, levels);
    if (has_superblocks(format)) unpack_factors(format, false, chunk.weights, &factors);
    for (uint left = count, rows; left != 0; left -= rows, sums += rows, chunk.first_row += rows) {
        if (left >= TILE_ROWS || HAS_FEW_ROW_TILES)
            add_rows(format, rows = TILE_ROWS, TILE_VECTORS, chunk, levels, &factors, &fetch, sums);
        else if (TILE_ROWS > 4 && left >= 4)
            add_rows(format, rows = 4, TILE_VECTORS, chunk, levels, &factors, &fetch, sums);
        else if (TILE_ROWS > 3 && left == 3)
            add_rows(format, rows = 3, TILE_VECTORS, chunk, levels, &factors, &fetch, sums);
        else if (TILE_ROWS > 2 && left >= 2)
            add_rows(format, rows = 2, TILE_VECTORS, chunk, levels, &factors, &fetch, sums);
        else
            add_rows(format, rows = 1, PANEL_VECTORS, chunk, levels, &factors, &fetch, sums);
    }
}

// From 2 rows on, such as a task's draft tokens. They unpack the weights as they read them, as one
// row does: a pass that only unpacked would leave the arithmetic idle while it waited for memory.
INLINE void add_segment_to_few_rows(int format, Chunk chunk, uint count,
                                    float16 sums[][PANEL_VECTORS]) {
    const uint turns_in_a_tile = chunk.end / 8 * PANEL_VECTORS;
    Fetch fetch = fetch_by_lines(format, chunk, (count + 3) / 4 * turns_in_a_tile);
    Factors factors;
    if (has_superblocks(format)) unpack_factors(format, false, chunk.weights, &factors);
    for (uint left = count, rows; left != 0; left -= rows, sums += rows, chunk.first_row += rows) {
        if (left == 4 || left > 6)
            add_rows(format, rows = 4, 1, chunk, 0, &factors, &fetch, sums);
        else if (left != 2)
            add_rows(format, rows = 3, 1, chunk, 0, &factors, &fetch, sums);
        else
            add_rows(format, rows = 2, 1, chunk, 0, &factors, &fetch, sums);
    }
}

INLINE void multiply_rows(int format, Work work, RowMap map, global const char* in,
                          global const char* matrix, float16 sums[][PANEL_VECTORS]) {
#if USE_AMX
    // The matrix unit needs its rows evenly spaced. It also computes those that fill up the last
    // tile, whatever they hold, and nobody reads their sums.
    if (is_quantized(format) && map.in == 0 && work.count >= AMX_ROWS) {
        const uint count = PAD(work.count, matrix_unit_rows);
        for (uint r = work.count; r < count; r++) FOR_PANEL_VECTORS(v) sums[r][v] = 0.0f;
        begin_tiles(has_superblocks(format) ? 64 : block_inputs);
        for (uint k = 0; k < work.params.inputs; k += segment_inputs) {
            const Chunk chunk = segment_at(format, work, map, in, matrix, work.column, k);
            if (has_superblocks(format))
                add_superblock_by_tiles(format, chunk, count, sums);
            else
                add_blocks_by_tiles(format, chunk, count, sums);
        }
        end_tiles();
        return;
    }
#endif
    for (uint k = 0; k < work.params.inputs; k += segment_inputs) {
        Chunk chunk = segment_at(format, work, map, in, matrix, work.column, k);
        uint done = 0;
#if REGISTER_BYTES == 32
        if (has_byte_levels(format) && work.count >= SPLITTING_ROWS)
            done = add_segment_by_splitting(format, chunk, work.count, sums);
#endif
        uint end = work.count;
        if (HAS_FEW_ROW_TILES)
            end = done != 0 || work.count < MANY_ROWS ? done : rows_in_tiles(work.count, TILE_ROWS);
        chunk.first_row = work.first + done;
        if (done < end) add_segment_by_vectors(format, chunk, end - done, sums + done);
        chunk.first_row = work.first + end;
        if (end < work.count) add_segment_to_few_rows(format, chunk, work.count - end, sums + end);
    }
}

INLINE void write_panel_row(uint mode, float limit, uint panel, const float16* values,
                            global float16* row) {
    if (mode >= output_gated) {
        UNROLL for (uint v = 0; v < PANEL_VECTORS; v += 2) {
            // Not `.even` and `.odd`, on which Oclgrind's check of unwritten values crashes.
            Floats pair[2] = {{values[v]}, {values[v + 1]}}, gates, gated;
            UNROLL for (uint i = 0; i < 16; i++) {
                gates.at[i] = pair[i / 8].at[i % 8 * 2];
                gated.at[i] = pair[i / 8].at[i % 8 * 2 + 1];
            }
            row[(panel * PANEL_VECTORS + v) / 2] =
                gate_vector(mode, limit, gates.vector, gated.vector);
        }
        return;
    }
    row += panel * PANEL_VECTORS;
    UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) {
        if (mode == output_gelu)
            row[v] = gelu_vector(values[v]);
        else if (mode == output_gelu_erf)
            row[v] = gelu_erf_vector(values[v]);
        else if (mode == output_capped)
            row[v] = soft_cap_vector(values[v], limit);
        else if (mode == output_add)
            row[v] += values[v];
        else
            row[v] = values[v];
    }
}

// Adds a row's adapter to its sums for one panel, as a chain of fma over the ranks.
INLINE void add_adapter(Work work, Adapters adapters, uint row, uint panel, float16* sums) {
    const struct AdapterPanel part = adapter_panel(adapters, row, panel);
    if (part.ranks == 0) return;
    global const char* matrix = adapter_data(adapters.table, part.expand);
    global const float* shrunk = adapters.shrunk + (size_t)row * work.params.second_inputs;
    const uint rank_bytes = panel_columns * work.params.adapter_bits / 8;
    float16 deltas[PANEL_VECTORS];
    FOR_PANEL_VECTORS(v) deltas[v] = 0.0f;
    for (uint j = 0; j < part.ranks; j++) {
        // The next panel's columns follow, and this worker is likely to take them too.
        PREFETCH(matrix + (part.ranks + j) * rank_bytes);
        PREFETCH(matrix + (part.ranks + j) * rank_bytes + 64);
        const float16 factors = as_int16(SIXTEEN & 1) != 0 ? (float16)(shrunk[part.first_odd + j])
                                                           : (float16)(shrunk[part.first_even + j]);
        FOR_PANEL_VECTORS(v) {
            deltas[v] =
                fma(factors, adapter_vector(work, matrix, j * PANEL_VECTORS + v), deltas[v]);
        }
    }
    FOR_PANEL_VECTORS(v) sums[v] += deltas[v];
}

INLINE void multiply(int format, Work work, RowMap map, Adapters adapters, global const char* in,
                     global const char* matrix, global const float* bias, global float* out) {
    // One for each row or for each panel: there is never more than one of both.
    float16 sums[PAD(MATMUL_ROWS, matrix_unit_rows)][PANEL_VECTORS];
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
        add_adapter(work, adapters, row, panel, sums[i]);
        float16 values[PANEL_VECTORS];
        UNROLL for (uint v = 0; v < PANEL_VECTORS; v++) values[v] =
            (sums[i][v] + biases[v]) * work.params.scale;
        write_panel_row(work.params.mode, work.params.limit, panel, values,
                        (global float16*)(out + (size_t)row * work.params.outputs));
    }
}

// out[pair] = in[pair / pairs_per_input] * matrices[expert] + bias[expert], for the pairs of one
// group and a share of the matrix's `width` columns. An expert that no row chose has no group, and
// is never read.
INLINE void experts_item(Work work, global const uint* pairs,
                         global const struct ExpertGroup* groups, global const char* in,
                         global const char* matrices, global const float* bias, global float* out) {
    const struct ExpertGroup group = groups[work.first];
    uint in_rows[MATMUL_ROWS], out_rows[MATMUL_ROWS];
    for (uint r = 0; r < group.count; r++) {
        out_rows[r] = pairs[group.first + r];
        in_rows[r] = out_rows[r] / work.params.pairs_per_input;
    }
    const uint panels = PAD(work.params.width, panel_columns) / panel_columns;
    global const char* matrix =
        panel_at(work.format, matrices, work.params.inputs, group.expert * panels);
    bias += group.expert * work.params.second_inputs;

    const uint share = panels / work.params.columns;
    const uint end = (work.column + 1) * share;
    work.first = 0;
    work.count = group.count;
    for (work.column *= share; work.column < end; work.column += work.columns) {
        work.columns = work.count == 1 ? min(end - work.column, (uint)STREAMS) : 1;
        multiply(work.format, work, (RowMap){in_rows, out_rows}, NO_ADAPTERS, in, matrix, bias,
                 out);
    }
}
