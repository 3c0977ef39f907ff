// out[row] = (in[row] - mean) / deviation * gain + bias. The padding of `gain` and `bias` is zero,
// which keeps the padding of `out` zero. An RMS norm takes the mean to be 0.
STEP norm_item(Work work, global const struct Batch* batch, global const floatv* in,
               global const floatv* gain, global const floatv* bias, global floatv* out) {
    const uint stride = work.shape.inputs / VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const floatv* row = in + r * stride;
        float mean = 0.0f;
        if (!RMS_NORM) {
            floatv sum = 0.0f;
            FOR_VECTORS(i, WIDTH) sum += load_within(row, i, WIDTH, 0.0f);
            mean = team_sum(work, fold_sum(sum)) / WIDTH;
        }

        floatv squares = 0.0f;
        FOR_VECTORS(i, WIDTH) {
            const floatv centred = load_within(row, i, WIDTH, mean) - mean;
            squares = fma(centred, centred, squares);
        }
        const float variance = team_sum(work, fold_sum(squares)) / WIDTH;
        const float scale = 1.0f / sqrt(variance + work.shape.scale);

        FOR_VECTORS(i, work.shape.inputs) {
            out[r * stride + i] = fma((row[i] - mean) * scale, gain[i], bias[i]);
        }
    }
}
