// What a GPU's two kinds of product share. A lane has four neighbouring columns, which are 16 bytes
// of each plane, for a few rows. It sums one segment at a time, in the order of the CPU's kernels.

// Activations are staged in local memory in chunks, each a quantised segment or 64 floats of a row.
// With `chunk_words` between them, the lanes that read different chunks use different banks.
#define STAGED_CHUNKS (TEAM >= 256 ? 64 : 32)
#define STAGED_WORDS (STAGED_CHUNKS * chunk_words)
#define QUANTIZED_CHUNK_VECTORS (sizeof(struct QuantBlocks) / sizeof(uint4))

#define FOR_LANE_ROWS(r) UNROLL_ON_GPU for (uint r = 0; r < rows; r++)
#define RUN_QUADS (block_inputs / 4)

// Returns `value`. What follows from it is computed here, and not before a loop that would have to
// keep it in registers.
INLINE uint pinned(uint value) {
#if DOTS == BY_NVIDIA
    __asm__ volatile("mov.u32 %0, %0;" : "+r"(value));
#elif DOTS == BY_AMD
    __asm__ volatile("" : "+v"(value));
#endif
    return value;
}

// A lane's part of a segment of the matrix.
typedef struct {
    global const char* weights;  // Where the segment starts in its panel.
    uint index;                  // Which four columns of the panel.
    uint inputs;
} Segment;

INLINE Segment segment_at(int format, Work work, global const char* matrix, uint column, uint k) {
    const uint inputs = work.params.inputs;
    return (Segment){
        panel_at(format, matrix, inputs, column / panel_columns) + panel_bytes(format, k),
        column % panel_columns / 4, min(inputs - k, (uint)segment_inputs)};
}

// Four columns' floats for input `k`, as widen() takes them.
INLINE uint4 load_floats(int format, Segment segment, uint k) {
    global const char* address =
        segment.weights + panel_bytes(format, k) + segment.index * float_bits(format) / 2;
    return float_bits(format) == 32 ? load_16_bytes(address) : (uint4)(load_8_bytes(address), 0, 0);
}

INLINE float4 add_four_inputs(float4 sum, float4 inputs, const float4* weights) {
    sum = fma((float4)(inputs.x), weights[0], sum);
    sum = fma((float4)(inputs.y), weights[1], sum);
    sum = fma((float4)(inputs.z), weights[2], sum);
    return fma((float4)(inputs.w), weights[3], sum);
}

// A row's sums with its adapter added, as a chain of fma over the ranks.
INLINE float4 with_adapter(Work work, Adapters adapters, uint row, uint column, float4 sums) {
    const struct AdapterPanel part = adapter_panel(adapters, row, column / panel_columns);
    if (part.ranks == 0) return sums;
    global const char* matrix = adapter_data(adapters.table, part.expand);
    global const float* shrunk = adapters.shrunk + (size_t)row * work.params.second_inputs;
    float4 deltas = 0.0f;
    UNROLL_LOADS for (uint j = 0; j < part.ranks; j++) {
        const float2 factors = (float2)(shrunk[part.first_even + j], shrunk[part.first_odd + j]);
        const uint at = (j * panel_columns + column % panel_columns) / 4;
        deltas = fma((float4)(factors, factors), adapter_vector(work, matrix, at), deltas);
    }
    return sums + deltas;
}

// Where a product's sums go.
typedef struct {
    RowMap map;
    Adapters adapters;
    global const float* bias;
    global float* rows;
} Outputs;

INLINE void write_columns(Work work, Outputs out, uint r, uint column, float4 sums) {
    const uint mode = work.params.mode;
    const float limit = work.params.limit;
    sums = with_adapter(work, out.adapters, r, column, sums);
    float4 values = (sums + *(global const float4*)(out.bias + column)) * work.params.scale;
    global float* row = out.rows + output_row(out.map, r) * work.params.outputs;
    if (mode >= output_gated) {
        *(global float2*)(row + column / 2) =
            (float2)(gate_scalar(mode, limit, values.x, values.y),
                     gate_scalar(mode, limit, values.z, values.w));
        return;
    }
    if (mode == output_gelu) values = gelu_vector(values);
    if (mode == output_gelu_erf) values = gelu_erf_vector(values);
    if (mode == output_capped) values = soft_cap_vector(values, limit);
    if (mode == output_add) values += *(global const float4*)(row + column);
    *(global float4*)(row + column) = values;
}
