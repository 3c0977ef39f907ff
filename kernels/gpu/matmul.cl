// out[rows, n] = in[rows, k] * weights[k, n] + bias, one work-group per 16 columns and group of
// rows. Neighbouring lanes take neighbouring columns, so their loads coalesce. Slice s of the lanes
// sums blocks s, s + SLICES, ... of k, and the slices are added in order: the same for any batch.

#define ITEM_COLUMNS 16
#define STREAMS 1  // A work item has one run of columns at a time.
#define SLICES (TEAM / ITEM_COLUMNS)
#define FOR_ITEM_ROWS(r) UNROLL for (uint r = 0; r < MATMUL_ROWS; r++) if (r < work.count)

// Adds one block's products. `in` is the first row's block, and rows are `row_words` apart.
INLINE void add_block(int format, Work work, global const char* block, uint column,
                      local const int* in, uint row_words, float* sums) {
    if (!is_quantized(format)) {
        for (uint k = 0; k < block_inputs; k++) {
            const float weight = read_weight(format, block, k, column);
            FOR_ITEM_ROWS(r) sums[r] = fma(as_float(in[r * row_words + k]), weight, sums[r]);
        }
        return;
    }
    int dots[MATMUL_ROWS];
    FOR_ITEM_ROWS(r) dots[r] = 0;
    UNROLL for (uint quad = 0; quad < block_inputs / 4; quad++) {
        const int4 weights =
            convert_int4(as_uchar4(read_quad(format, block, quad, column))) - quant_zero(format);
        FOR_ITEM_ROWS(r) {
            dots[r] += fold_int_sum4(weights * convert_int4(as_char4(in[r * row_words + quad])));
        }
    }
    const float scale = vload_half(column, (global const half*)block);
    FOR_ITEM_ROWS(r) {
        const float in_scale = ((local const struct QuantBlock*)(in + r * row_words))->scale;
        sums[r] = fma((float)dots[r], scale * in_scale, sums[r]);
    }
}

INLINE float add_slices(local const float* parts) {
    float sum = 0.0f;
    for (uint s = 0; s < SLICES; s++) sum += parts[s * ITEM_COLUMNS];
    return sum;
}

INLINE void multiply(int format, Work work, RowMap map, global const char* in,
                     global const char* matrix, global const float* bias, global float* out) {
    const uint blocks = work.params.inputs / block_inputs;
    const uint block_words = is_quantized(format) ? sizeof(struct QuantBlock) / 4 : block_inputs;
    const uint row_words = SLICES * block_words;
    const uint slice = LANE / ITEM_COLUMNS;
    const uint column = work.column * ITEM_COLUMNS + LANE % ITEM_COLUMNS;
    global const char* panel = panel_at(format, matrix, work.params.inputs, column / panel_columns);
    local int* tile = (local int*)work.shared;

    float sums[MATMUL_ROWS];
    UNROLL for (uint r = 0; r < MATMUL_ROWS; r++) sums[r] = 0.0f;
    for (uint first = 0; first < blocks; first += SLICES) {
        const uint words = min(blocks - first, (uint)SLICES) * block_words;
        FOR_ITEM_ROWS(r) {
            global const int* source =
                (global const int*)in +
                ((size_t)mapped_row(map.in, work.first + r) * blocks + first) * block_words;
            for (uint i = LANE; i < words; i += TEAM) tile[r * row_words + i] = source[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (first + slice < blocks) {
            add_block(format, work, panel + (first + slice) * block_bytes(format),
                      column % panel_columns, tile + slice * block_words, row_words, sums);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    FOR_ITEM_ROWS(r) work.shared[r * TEAM + LANE] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint r = slice; r < work.count; r += SLICES) {
        local const float* parts = work.shared + r * TEAM + LANE % ITEM_COLUMNS;
        const float value = (add_slices(parts) + bias[column]) * work.params.scale;
        global float* row = out + (size_t)mapped_row(map.out, work.first + r) * work.params.outputs;
        if (work.params.mode == output_store)
            row[column] = value;
        else if (work.params.mode == output_gelu)
            row[column] = gelu_scalar(value);
        else if (work.params.mode == output_add)
            row[column] += value;
        else if (column % 2 == 0)
            row[column / 2] = silu_scalar(value) * (add_slices(parts + 1) + bias[column + 1]);
    }
}
