// out[rows, n] = in[rows, k] * weights[k, n] + bias, one work-group per 32 columns and group of
// rows. Neighbouring lanes take neighbouring columns, so their loads coalesce. Each slice of the
// lanes sums one segment of k, and the segments are added in order, as the CPU's kernels do.

#define ITEM_COLUMNS 32
#define STREAMS 1  // A work item has one run of columns at a time.
#define SLICES (TEAM / ITEM_COLUMNS)
#define FOR_ITEM_ROWS(r) UNROLL for (uint r = 0; r < MATMUL_ROWS; r++) if (r < work.count)

// One column's part of a segment, and each row's activations for it.
typedef struct {
    global const char* weights;
    uint column, inputs;
    global const char* in[MATMUL_ROWS];
} Segment;

// Sets the exact dot products of the `quads` quads from input `k` on, which `run` holds.
INLINE void set_dots(Coding coding, Work work, const Segment* segment, global const char* run,
                     uint k, uint quads, int* dots) {
    FOR_ITEM_ROWS(r) dots[r] = 0;
    for (uint quad = k / 4; quad < k / 4 + quads; quad++) {
        const uint stored = read_quad(coding, run, quad % (block_inputs / 4), segment->column);
        const int4 levels = convert_int4(as_uchar4(stored)) - (int)coding.zero;
        FOR_ITEM_ROWS(r) {
            const int quants = ((global const int*)segment->in[r])[quad];
            dots[r] += fold_int_sum4(levels * convert_int4(as_char4(quants)));
        }
    }
}

INLINE void sum_floats(int format, Work work, const Segment* segment, float* sums) {
    for (uint k = 0; k < segment->inputs; k++) {
        const float weight = read_weight(format, segment->weights, k, segment->column);
        FOR_ITEM_ROWS(r) sums[r] = fma(((global const float*)segment->in[r])[k], weight, sums[r]);
    }
}

INLINE void sum_blocks(int format, Work work, const Segment* segment, float* sums) {
    const Coding coding = coding_of(format);
    for (uint b = 0; b < segment->inputs / block_inputs; b++) {
        global const char* block = segment->weights + panel_bytes(format, b * block_inputs);
        int dots[MATMUL_ROWS];
        set_dots(coding, work, segment, block + run_offset(coding, 0), b * block_inputs,
                 block_inputs / 4, dots);
        const float scale = read_scale(coding, block, segment->column);
        const float minimum = coding.has_minimum ? read_minimum(block, segment->column) : 0.0f;
        FOR_ITEM_ROWS(r) {
            global const struct QuantBlocks* in = (global const void*)segment->in[r];
            sums[r] = fma((float)dots[r], scale * in->scales[b], sums[r]);
            if (coding.has_minimum)
                sums[r] = fma(-minimum, (float)in->sums[b] * in->scales[b], sums[r]);
        }
    }
}

// The sums are still to be multiplied by the activations' scales.
INLINE void sum_superblock(int format, Work work, const Segment* segment, float* sums) {
    const Coding coding = coding_of(format);
    global const char* block = segment->weights;
    int totals[MATMUL_ROWS], minimums[MATMUL_ROWS], dots[MATMUL_ROWS];
    FOR_ITEM_ROWS(r) totals[r] = minimums[r] = 0;
    for (uint g = 0; g < group_count(coding); g++) {
        const uint k = g * coding.group_inputs;
        set_dots(coding, work, segment, block + run_offset(coding, k / block_inputs), k,
                 coding.group_inputs / 4, dots);
        const int factor = read_factor(coding, block, g, segment->column);
        FOR_ITEM_ROWS(r) totals[r] += factor * dots[r];
        if (!coding.has_minimum) continue;
        const int minimum = read_factor(coding, block, group_count(coding) + g, segment->column);
        FOR_ITEM_ROWS(r) {
            global const struct QuantSuperblock* in = (global const void*)segment->in[r];
            global const int* pairs = coding.group_inputs == 16 ? in->sums_of_16 : in->sums_of_32;
            minimums[r] += minimum * ((global const short*)pairs)[g];
        }
    }
    FOR_ITEM_ROWS(r) {
        sums[r] = (float)totals[r] * read_scale(coding, block, segment->column);
        if (coding.has_minimum)
            sums[r] = fma((float)minimums[r], -read_minimum(block, segment->column), sums[r]);
    }
}

// A row's sum for one column with its adapter added, as a chain of fma over the ranks.
INLINE float with_adapter(Work work, Adapters adapters, uint row, uint column, float sum) {
    const struct AdapterPanel part = adapter_panel(adapters, row, column / panel_columns);
    if (part.ranks == 0) return sum;
    global const char* matrix = adapter_data(adapters.table, part.expand);
    global const float* shrunk = adapters.shrunk + (size_t)row * work.params.second_inputs +
                                 (column % 2 == 0 ? part.first_even : part.first_odd);
    float delta = 0.0f;
    for (uint j = 0, at = column % panel_columns; j < part.ranks; j++, at += panel_columns) {
        const float weight = work.params.adapter_bits == 32
                                 ? ((global const float*)matrix)[at]
                                 : vload_half(at, (global const half*)matrix);
        delta = fma(shrunk[j], weight, delta);
    }
    return sum + delta;
}

INLINE void multiply(int format, Work work, RowMap map, Adapters adapters, global const char* in,
                     global const char* matrix, global const float* bias, global float* out) {
    const uint inputs = work.params.inputs, slice = LANE / ITEM_COLUMNS,
               place = LANE % ITEM_COLUMNS;
    const uint column = work.column * ITEM_COLUMNS + place;
    global const char* panel = panel_at(format, matrix, inputs, column / panel_columns);
    const size_t row_bytes = input_bytes(format, inputs);
    // For each row, the slices' sums of one round of segments, and then the totals.
    local float* parts = work.shared + place;
    local float* totals = work.shared + MATMUL_ROWS * TEAM + place;
    for (uint r = slice; r < work.count; r += SLICES) totals[r * ITEM_COLUMNS] = 0.0f;

    for (uint first = 0; first < inputs; first += SLICES * segment_inputs) {
        const uint k = first + slice * segment_inputs;
        if (k < inputs) {
            Segment segment = {panel + panel_bytes(format, k), column % panel_columns,
                               min(inputs - k, (uint)segment_inputs)};
            float sums[MATMUL_ROWS];
            FOR_ITEM_ROWS(r) {
                segment.in[r] =
                    in + mapped_row(map.in, work.first + r) * row_bytes + input_bytes(format, k);
                sums[r] = 0.0f;
            }
            if (has_superblocks(format))
                sum_superblock(format, work, &segment, sums);
            else if (is_quantized(format))
                sum_blocks(format, work, &segment, sums);
            else
                sum_floats(format, work, &segment, sums);
            FOR_ITEM_ROWS(r) parts[r * TEAM + slice * ITEM_COLUMNS] = sums[r];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint r = slice; r < work.count; r += SLICES) {
            global const struct QuantSuperblock* row =
                (global const void*)(in + mapped_row(map.in, work.first + r) * row_bytes);
            float total = totals[r * ITEM_COLUMNS];
            for (uint s = 0; s < SLICES && first + s * segment_inputs < inputs; s++) {
                const float scale =
                    has_superblocks(format) ? row[first / segment_inputs + s].scale : 1.0f;
                total = fma(parts[r * TEAM + s * ITEM_COLUMNS], scale, total);
            }
            if (first + SLICES * segment_inputs >= inputs)
                total = with_adapter(work, adapters, work.first + r, column, total);
            totals[r * ITEM_COLUMNS] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (uint r = slice; r < work.count; r += SLICES) {
        local const float* total = totals + r * ITEM_COLUMNS;
        const float value = (total[0] + bias[column]) * work.params.scale;
        global float* row = out + (size_t)mapped_row(map.out, work.first + r) * work.params.outputs;
        if (work.params.mode == output_store)
            row[column] = value;
        else if (work.params.mode == output_gelu)
            row[column] = gelu_scalar(value);
        else if (work.params.mode == output_gelu_erf)
            row[column] = gelu_erf_scalar(value);
        else if (work.params.mode == output_capped)
            row[column] = soft_cap_scalar(value, work.params.limit);
        else if (work.params.mode == output_add)
            row[column] += value;
        else if (column % 2 == 0)
            row[column / 2] = gate_scalar(work.params.mode, work.params.limit, value,
                                          (total[1] + bias[column + 1]) * work.params.scale);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
