// Kernels that find the device's limits for the profiler and `coild check`. No cycle runs them.

// As many independent sums as the registers hold.
#ifdef __AVX512F__
#define PROBE_CHAINS 12
#else
#define PROBE_CHAINS 6
#endif

// Each team reads `vectors` vectors, as four streams.
kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void probe_bandwidth(
    global const floatv* data, uint vectors, global floatv* out) {
    data += get_group_id(0) * vectors;
    const uint quarter = vectors / 4;
    floatv sum = 0.0f;
    for (uint i = get_local_id(0); i < quarter; i += TEAM)
        sum += (data[i] + data[quarter + i]) + (data[2 * quarter + i] + data[3 * quarter + i]);
    out[get_global_id(0)] = sum;
}

kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void probe_nothing() {}

// Each lane does `rounds` multiply-adds of vectors.
kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void probe_arithmetic(
    global const floatv* data, uint rounds, global floatv* out) {
    const floatv factor = data[0];
    floatv chains[PROBE_CHAINS];
    UNROLL for (uint c = 0; c < PROBE_CHAINS; c++) chains[c] = data[1 + c];
    for (uint i = 0; i < rounds; i += PROBE_CHAINS)
        UNROLL for (uint c = 0; c < PROBE_CHAINS; c++) chains[c] = fma(chains[c], factor, factor);
    UNROLL for (uint c = 1; c < PROBE_CHAINS; c++) chains[0] += chains[c];
    out[get_global_id(0)] = chains[0];
}
