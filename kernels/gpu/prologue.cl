// What `matvec` does to its input. Every work-group norms and rounds the rows for itself, while its
// first weights are on their way, which is quicker than two more launches would be.

#define MATVEC_ROWS 4

// Its local memory: the folds', each lane's sums, the staged chunks and the rows' moments.
#define MATVEC_SUMS(work) ((local float4*)((work).shared + FOLD_FLOATS))
#define MATVEC_CHUNKS(work) ((local int*)(MATVEC_SUMS(work) + MATVEC_ROWS * TEAM))
#define MATVEC_MOMENTS(work) ((local Moments*)(MATVEC_CHUNKS(work) + STAGED_WORDS))
#define MATVEC_FLOATS (FOLD_FLOATS + MATVEC_ROWS * (4 * TEAM + 2) + STAGED_WORDS)

typedef struct {
    RowMap map;
    global const char* rows;
    global const float4 *gain, *bias;  // Of the norm.
} Inputs;

INLINE global const float4* float_row(Work work, Inputs in, uint r) {
    return (global const float4*)in.rows +
           input_row(in.map, work.first + r) * (work.params.inputs / 4);
}

INLINE void find_moments(Work work, Inputs in) {
    const bool norms = work.params.prologue >= prologue_rms;
    const uint width = norms ? work.params.norm_width : 0;
    fetch_together(in.gain, width * sizeof(float), pinned(LANE), TEAM);
    fetch_together(in.bias, width * sizeof(float), pinned(LANE), TEAM);
    IF_NEEDED(norms) FOR_ONCE_OR_MORE(r, work.count, 1) {
        const Moments moments =
            moments_of(work, float_row(work, in, r), width,
                       work.params.prologue == prologue_centred, work.params.epsilon);
        if (LANE == 0) MATVEC_MOMENTS(work)[r] = moments;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Inputs 4 * i to 4 * i + 3 of a row, after the norm if it `norms`.
INLINE float4 read_inputs(Work work, Inputs in, bool norms, uint r, uint i) {
    const float4 x = float_row(work, in, r)[i];
    return norms ? normed(work, MATVEC_MOMENTS(work)[r], x, in.gain[i], in.bias[i]) : x;
}

INLINE float16 read_sixteen(Work work, Inputs in, bool norms, uint r, uint i) {
    union {  // Oclgrind crashes on a float16 that is written as four float4.
        float4 parts[4];
        float16 all;
    } values;
    UNROLL for (uint p = 0; p < 4; p++) values.parts[p] = read_inputs(work, in, norms, r, i + p);
    return values.all;
}

// Rounds the sixteenth `part` of a segment as ops/quantize.cl does, and stores it if it `exists`.
INLINE void stage_rounded(int format, Work work, float16 values, uint part, bool exists,
                          local int* chunk) {
    const int own = fold_int_max16(larger_magnitudes(0, values));
    const Rounding rounding =
        rounding_up_to(neighbours_largest(work, own, has_superblocks(format) ? 16 : 2), 127);
    const int16 quants = round_with(rounding, values);
    const int sum = fold_int_sum16(quants), both = sum + (int)swap_lanes(work, sum, 1);
    if (!exists) return;
    ((local int4*)chunk)[part] = as_quads(quants);
    if (has_superblocks(format)) {
        local struct QuantSuperblock* out = (local struct QuantSuperblock*)chunk;
        ((local short*)out->sums_of_16)[part] = sum;
        if (part % 2 == 0) ((local short*)out->sums_of_32)[part / 2] = both;
        if (part == 0) out->scale = rounding.scale;
    } else if (part % 2 == 0) {
        ((local struct QuantBlocks*)chunk)->scales[part / 2] = rounding.scale;
        ((local struct QuantBlocks*)chunk)->sums[part / 2] = both;
    }
}

// Stages `count` segments of each row from segment `first` on, one row after another.
INLINE void stage_segments(int format, Work work, Inputs in, uint first, uint count) {
    const bool is_ready = work.params.prologue == prologue_ready;
    const uint vectors = count * QUANTIZED_CHUNK_VECTORS, lane = pinned(LANE);
    for (uint i = lane; is_ready && i < work.count * vectors; i += TEAM) {
        global const char* row = in.rows + input_row(in.map, work.first + i / vectors) *
                                               input_bytes(format, work.params.inputs);
        ((local uint4*)(MATVEC_CHUNKS(work) +
                        i / QUANTIZED_CHUNK_VECTORS * chunk_words))[i % QUANTIZED_CHUNK_VECTORS] =
            ((global const uint4*)row)[first * QUANTIZED_CHUNK_VECTORS + i % vectors];
    }

    const uint chunks = is_ready ? 0 : work.count * count, part = lane % 16;
    float16 values = 0.0f;
    IF_NEEDED(chunks != 0) FOR_ONCE_OR_MORE(done, chunks + TEAM / 16, TEAM / 16) {
        // The next chunk's inputs are loaded while this one's are rounded.
        const uint next = done + lane / 16;
        const uint r = work.count == 1 ? 0 : next / max(count, 1u), chunk = next - TEAM / 16;
        const uint k = (first + next - r * count) * segment_inputs + part * 16;
        float16 loaded = 0.0f;
        if (next < chunks && k < work.params.inputs) {
            loaded = work.params.prologue >= prologue_rms ? read_sixteen(work, in, true, r, k / 4)
                                                          : read_sixteen(work, in, false, r, k / 4);
        }
        IF_NEEDED(done != 0) {
            stage_rounded(format, work, values, part, chunk < chunks,
                          MATVEC_CHUNKS(work) + chunk * chunk_words);
        }
        values = loaded;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
