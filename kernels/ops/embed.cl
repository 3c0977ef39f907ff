// out[row] = embedding[token] * scales + positions[position]. The embedding is one column of the
// panels that `logit` multiplies by, so a tied head is stored once. `scales` undoes the balancing
// that a quantised head gets. Positions are `inputs` apart: 0 for a model that has only zeros
// there.
STEP embed_item(Work work, global const struct Batch* batch, global const struct Row* rows,
                global const char* embedding, global const float* scales,
                global const float* positions, global float* out) {
    const uint stride = work.shape.outputs;
    for (uint r = work.first; r < work.first + work.count; r++) {
        const struct Row row = rows[r];
        global const char* panel =
            panel_at(HEAD_FORMAT, embedding, stride, row.token / panel_columns);
        global const float* position = positions + (size_t)row.position * work.shape.inputs;
        for (uint i = LANE; i < WIDTH; i += TEAM) {
            const float weight = read_weight(HEAD_FORMAT, panel, i, row.token % panel_columns);
            out[r * stride + i] = fma(weight, scales[i], position[i]);
        }
        // The layers add to the padding too, so a NaN from an earlier task would stay there.
        for (uint i = WIDTH + LANE; i < stride; i += TEAM) out[r * stride + i] = 0.0f;
    }
}
