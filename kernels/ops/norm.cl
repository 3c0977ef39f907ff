INLINE float sum_of_squares(Work work, global const floatv* row, uint width, float mean) {
    floatv total = 0.0f;
    FOR_SEGMENTS(first, width) {
        floatv squares = 0.0f;
        FOR_SEGMENT_VECTORS(i, first, width) {
            const floatv centred = load_within(row, i, width, mean) - mean;
            squares = fma(centred, centred, squares);
        }
        total = add_segments(work, total, squares, width - first);
    }
    return team_sum(work, total);
}

// out[row] = (in[row] - mean) / deviation * gain + bias. The padding of `gain` and `bias` is zero,
// which keeps the padding of `out` zero. An RMS norm takes the mean to be 0; only that may have an
// offset to its gain.
INLINE void norm_item(Work work, global const floatv* in, global const floatv* gain,
                      global const floatv* bias, global floatv* out) {
    const uint width = work.params.width, stride = work.params.inputs / VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const floatv* row = in + r * stride;
        float mean = 0.0f;
        if (work.params.mode == norm_centred) {
            floatv total = 0.0f;
            FOR_SEGMENTS(first, width) {
                floatv sum = 0.0f;
                FOR_SEGMENT_VECTORS(i, first, width) sum += load_within(row, i, width, 0.0f);
                total = add_segments(work, total, sum, width - first);
            }
            mean = team_sum(work, total) / width;
        }

        const float variance = sum_of_squares(work, row, width, mean) / width;
        const float scale = 1.0f / sqrt(variance + work.params.scale);

        FOR_VECTORS(i, work.params.inputs) {
            out[r * stride + i] =
                fma((row[i] - mean) * scale, gain[i] + work.params.gain_offset, bias[i]);
        }
    }
}
