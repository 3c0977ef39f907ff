// out[row, i] = what the mode makes of a[row, i] and b[row, i]. It runs only the operations that
// the compiler could not fold into a neighbour. Its inputs may be slices, so they are not padded.
INLINE void elementwise_item(Work work, global const float* a, global const float* b,
                             global float* out) {
    for (uint r = work.first; r < work.first + work.count; r++) {
        global float* row = out + (size_t)r * work.params.outputs;
        for (uint i = LANE; i < work.params.width; i += TEAM) {
            const float x = a[(size_t)r * work.params.inputs + i];
            const float y = b[(size_t)r * work.params.second_inputs + i];
            row[i] = work.params.mode == each_add        ? x + y
                     : work.params.mode == each_multiply ? x * y
                     : work.params.mode == each_scale    ? x * work.params.scale
                     : work.params.mode == each_silu     ? silu_scalar(x)
                     : work.params.mode == each_gelu_erf ? gelu_erf_scalar(x)
                     : work.params.mode == each_tanh     ? damp_scalar(2.0f, -2.0f * x) - 1.0f
                     : work.params.mode == each_sigmoid  ? damp_scalar(1.0f, -x)
                                                         : gelu_scalar(x);
        }
        for (uint i = work.params.width + LANE; i < work.params.outputs; i += TEAM) row[i] = 0.0f;
    }
}
