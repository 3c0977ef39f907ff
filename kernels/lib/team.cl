// A team does one work item together: a single work-item on a CPU, a work-group of TEAM lanes on a
// GPU. Kernels written in these terms serve both. Every lane must make the same calls.

// What one work item is to do.
typedef struct {
    struct StepParams params;
    global uint* sizes;  // Of the domains, in this cycle.
    uint first, count;   // Its members of the step's domain.
    uint column;
    uint columns;         // More than 1 only for a CPU's matrix product with one row.
    local float* shared;  // TEAM_FLOATS of them.

    // A kernel is compiled once for each of its variants, with these as constants.
    int format;
    uint head_width;
} Work;

#define TEAM_FLOATS (TEAM * 10 + 1024 + MAX_HEAD_WIDTH)

#if TEAM == 1

#define LANE 0u

INLINE void team_sync() {}
INLINE float team_max(Work work, float value) {
    return value;
}
INLINE uint team_total(Work work, uint value) {
    return value;
}
INLINE uint team_largest(Work work, uint value) {
    return value;
}

#else

#define LANE ((uint)get_local_id(0))

INLINE void team_sync() {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// Folds one value from each lane, with no assumption about warps. The order makes no difference.
#define DEFINE_TEAM_FOLD(name, type, OP)                                              \
    INLINE type name(Work work, type value) {                                         \
        local type* shared = (local type*)work.shared;                                \
        shared[LANE] = value;                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                 \
        if (LANE < 16) {                                                              \
            for (uint i = LANE + 16; i < TEAM; i += 16) value = OP(value, shared[i]); \
            shared[TEAM + LANE] = value;                                              \
        }                                                                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                                 \
        type all = shared[TEAM];                                                      \
        for (uint i = 1; i < 16; i++) all = OP(all, shared[TEAM + i]);                \
        return all;                                                                   \
    }
DEFINE_TEAM_FOLD(team_max, float, LARGER)
DEFINE_TEAM_FOLD(team_total, uint, PLUS)
DEFINE_TEAM_FOLD(team_largest, uint, LARGER)

#endif

// This lane's share of the vectors that cover `size` floats. Neighbouring lanes read neighbours.
#define FOR_VECTORS(i, size) for (uint i = LANE; i * VECTOR < (size); i += TEAM)

// Vector i of a row, with `filler` in place of the elements from `size` on.
INLINE floatv load_within(global const floatv* row, uint i, uint size, float filler) {
    return VECTOR_INDICES < (int)(size - i * VECTOR) ? row[i] : (floatv)(filler);
}

// A sum over a row has one order, whatever the team. Within each segment of 256 terms, term i joins
// chain i % 16. The segments' chains are added in order, and the 16 totals are folded. A CPU walks
// the segments in turn, and a GPU gives each to four lanes:
//     floatv total = 0.0f;
//     FOR_SEGMENTS(first, size) {
//         floatv sum = 0.0f;
//         FOR_SEGMENT_VECTORS(i, first, size) sum += row[i];
//         total = add_segments(work, total, sum, size - first);
//     }
//     const float result = team_sum(work, total);
#define CHAIN_LANES (16 / VECTOR)
#define TEAM_INPUTS (TEAM / CHAIN_LANES * segment_inputs)

#define FOR_SEGMENTS(first, size) for (uint first = 0; first < (size); first += TEAM_INPUTS)
#define FOR_SEGMENT_VECTORS(i, first, size)                           \
    for (uint start_ = (first) + LANE / CHAIN_LANES * segment_inputs, \
              end_ = min(start_ + segment_inputs, (uint)(size)),      \
              i = start_ / VECTOR + LANE % CHAIN_LANES;               \
         i * VECTOR < end_; i += CHAIN_LANES)

// Adds the segments that the lanes have summed, of which only the first `left` terms exist.
INLINE floatv add_segments(Work work, floatv total, floatv sum, uint left) {
#if TEAM == 1
    return total + sum;
#else
    local floatv* sums = (local floatv*)(work.shared + 2 * TEAM);
    sums[LANE] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint s = 0; s * segment_inputs < min(left, (uint)TEAM_INPUTS); s++)
        total += sums[s * CHAIN_LANES + LANE % CHAIN_LANES];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
#endif
}

// The totals of all 16 chains.
INLINE float16 team_chains(Work work, floatv total) {
#if TEAM == 1
    return total;
#else
    local floatv* totals = (local floatv*)(work.shared + 2 * TEAM);
    totals[LANE] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    const float16 chains = vload16(0, (local float*)totals);
    barrier(CLK_LOCAL_MEM_FENCE);
    return chains;
#endif
}

INLINE float team_sum(Work work, floatv total) {
    return fold_sum16(team_chains(work, total));
}
