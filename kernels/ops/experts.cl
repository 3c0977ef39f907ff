// The experts' own work. Only the list of pairs is sorted by expert. Activations stay in the order
// of the rows, with a row's pairs side by side, so they can be audited like any others.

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

    const uint share = panels * (panel_columns / ITEM_COLUMNS) / work.params.columns;
    const uint end = (work.column + 1) * share;
    work.first = 0;
    work.count = group.count;
    for (work.column *= share; work.column < end; work.column += work.columns) {
        work.columns = work.count == 1 ? min(end - work.column, (uint)STREAMS) : 1;
        multiply(work.format, work, (RowMap){in_rows, out_rows}, NO_ADAPTERS, in, matrix, bias,
                 out);
    }
}

// out[row] = scale * the weighted sum of the row's pairs, best expert first. In the mode
// `output_add` that is added to what is there.
INLINE void combine_item(Work work, global const float* routes, global const floatv* in,
                         global floatv* out) {
    const uint chosen = work.params.chosen, stride = work.params.outputs / VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* weights = routes + r * work.params.second_inputs + chosen;
        FOR_VECTORS(i, work.params.outputs) {
            floatv sum = 0.0f;
            for (uint j = 0; j < chosen; j++)
                sum = fma(in[((size_t)r * chosen + j) * stride + i], (floatv)(weights[j]), sum);
            sum *= work.params.scale;
            out[r * stride + i] = work.params.mode == output_add ? out[r * stride + i] + sum : sum;
        }
    }
}
