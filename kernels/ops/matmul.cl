// out[rows, n] = in[rows, k] * matrix[k, n] + bias, and then what the mode says.
INLINE void matmul_item(Work work, global const char* in, global const char* matrix,
                        global const float* bias, global float* out) {
    multiply(work.format, work, (RowMap){0, 0}, NO_ADAPTERS, in, matrix, bias, out);
}

// The same, with each row's adapter added before the bias. `shrunk` is what `shrink` made of `in`.
INLINE void adapted_matmul_item(Work work, global const char* in, global const char* matrix,
                                global const float* bias, global const struct Row* rows,
                                global const char* table, global const float* shrunk,
                                global float* out) {
    multiply(work.format, work, (RowMap){0, 0}, (Adapters){table, rows, shrunk}, in, matrix, bias,
             out);
}
