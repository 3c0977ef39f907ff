// out[rows, n] = in[rows, k] * matrix[k, n] + bias, and then what the mode says.
INLINE void matmul_item(Work work, global const char* in, global const char* matrix,
                        global const float* bias, global float* out) {
    multiply(work.format, work, (RowMap){0, 0}, in, matrix, bias, out);
}
