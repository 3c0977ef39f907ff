// What a norm must know of a row.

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

typedef struct {
    float mean, scale;
} Moments;

// An RMS norm, which is not `centred`, takes the mean to be 0.
INLINE Moments moments_of(Work work, global const floatv* row, uint width, bool centred,
                          float epsilon) {
    float mean = 0.0f;
    IF_NEEDED(centred) {
        const uint size = centred ? width : 0;
        floatv total = 0.0f;
        FOR_SEGMENTS(first, size) {
            floatv sum = 0.0f;
            FOR_SEGMENT_VECTORS(i, first, size) sum += load_within(row, i, size, 0.0f);
            total = add_segments(work, total, sum, size - first);
        }
        mean = divide_scalar(team_sum(work, total), width);
    }
    const float squares = sum_of_squares(work, row, width, mean);
    return (Moments){mean, inverse_deviation(squares, width, epsilon)};
}

INLINE floatv normed(Work work, Moments moments, floatv x, floatv gain, floatv bias) {
    return fma((x - moments.mean) * moments.scale, gain + work.params.gain_offset, bias);
}
