// out[row] = (in[row] - mean) / deviation * gain + bias. The padding of `gain` and `bias` is zero,
// which keeps the padding of `out` zero. Only an RMS norm may have an offset to its gain.
INLINE void norm_item(Work work, global const floatv* in, global const floatv* gain,
                      global const floatv* bias, global floatv* out) {
    const uint stride = work.params.inputs / VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const floatv* row = in + r * stride;
        const Moments moments = moments_of(work, row, work.params.width,
                                           work.params.mode == norm_centred, work.params.scale);
        FOR_VECTORS(i, work.params.inputs)
        out[r * stride + i] = normed(work, moments, row[i], gain[i], bias[i]);
    }
}
