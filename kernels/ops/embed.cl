// out[row] = embedding[token] * scales + positions[position]. A token's embedding is one column of
// a matrix in panels, so a tied output head is stored once. `scales` has the model's own factor and
// undoes the balancing of a tied head. Positions are `inputs` apart, which is 0 for a model that
// has only zeros there. An encoder adds a row of `types` too; those are `second_inputs` apart.
INLINE void embed_item(Work work, global const struct Row* rows,
                       global const struct OptionsPage* options, global const char* embedding,
                       global const float* scales, global const float* positions,
                       global const float* types, global float* out) {
    const uint stride = work.params.outputs;
    for (uint r = work.first; r < work.first + work.count; r++) {
        const struct Row row = rows[r];
        global const char* panel =
            panel_at(work.format, embedding, stride, row.token / panel_columns);
        global const float* position = positions + (size_t)row.position * work.params.inputs;
        const bool is_second = work.params.mode == embed_with_types &&
                               row.position >= options[row.slot].second_type_from;
        global const float* type = types + (is_second ? work.params.second_inputs : 0);
        for (uint i = LANE; i < work.params.width; i += TEAM) {
            const float weight = read_weight(work.format, panel, i, row.token % panel_columns);
            const float sum = fma(weight, scales[i], position[i]);
            out[r * stride + i] = work.params.mode == embed_with_types ? sum + type[i] : sum;
        }
        // The layers add to the padding too, so a NaN from an earlier task would stay there.
        for (uint i = work.params.width + LANE; i < stride; i += TEAM) out[r * stride + i] = 0.0f;
    }
}
