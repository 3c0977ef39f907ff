// The two steps that multiply by a matrix. They differ in its format.

STEP matmul_item(Work work, global const struct Batch* batch, global const char* in,
                 global const char* matrix, global const float* bias, global float* out) {
    multiply(COIL_FORMAT, work, in, matrix, bias, out);
}

STEP logit_item(Work work, global const struct Batch* batch, global const char* in,
                global const char* matrix, global const float* bias, global float* out) {
    multiply(HEAD_FORMAT, work, in, matrix, bias, out);
}
