#define DEFINE_EACH(suffix, type)                                            \
    INLINE type each_##suffix(uint mode, float scale, type x, type y) {      \
        if (mode == each_add) return x + y;                                  \
        if (mode == each_multiply || mode == each_times_first) return x * y; \
        if (mode == each_scale) return x * scale;                            \
        if (mode == each_silu) return silu_##suffix(x);                      \
        if (mode == each_gelu) return gelu_##suffix(x);                      \
        if (mode == each_gelu_erf) return gelu_erf_##suffix(x);              \
        if (mode == each_tanh) return soft_cap_##suffix(x, 1.0f);            \
        if (mode == each_soft_cap) return soft_cap_##suffix(x, scale);       \
        return mode == each_sigmoid ? damp_##suffix((type)(1.0f), -x) : x;   \
    }
DEFINE_EACH(vector, floatv)
DEFINE_EACH(scalar, float)

// out[row, i] = what the mode makes of a[row, i] and b[row, i]. It runs only the operations that
// the compiler could not fold into a neighbour. Its inputs may be slices, so they are not padded.
INLINE void elementwise_item(Work work, global const float* a, global const float* b,
                             global float* out) {
    const uint mode = work.params.mode, width = work.params.width;
    const uint run = mode == each_alternate_runs ? work.params.run : width;
    const uint whole = run / VECTOR * VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* y = b + (size_t)r * work.params.second_inputs;
        global float* row = out + (size_t)r * work.params.outputs;
        for (uint first = 0; first < width; first += run) {
            global const float* x = a + (size_t)r * work.params.inputs + 2 * first;
            FOR_VECTORS(i, whole) {
                const floatv second = mode == each_times_first ? (floatv)(y[0]) : vloadv(i, y);
                vstorev(each_vector(mode, work.params.scale, vloadv(i, x), second), i, row + first);
            }
            for (uint i = whole + LANE; i < run; i += TEAM)
                row[first + i] =
                    each_scalar(mode, work.params.scale, x[i], y[mode == each_times_first ? 0 : i]);
        }
        for (uint i = width + LANE; i < work.params.outputs; i += TEAM) row[i] = 0.0f;
    }
}
