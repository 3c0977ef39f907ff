// A team does one work item together: a single work-item on a CPU, a work-group of TEAM lanes on a
// GPU. Kernels written in these terms serve both. Every lane must make the same calls.

// What one work item is to do.
typedef struct {
    struct StepParams params;
    global uint* sizes;  // Of the domains, in this cycle.
    uint first, count;   // Its members of the step's domain.
    uint column;
    uint columns;         // More than 1 only for a CPU's matrix product with one row.
    local float* shared;  // program/entry.cl says how many each kernel has.

    // A kernel is compiled once for each of its variants, with these as constants.
    int format, second_format;
    uint head_width;
} Work;

// The folds below have the first of the shared floats, and sums over a row some more.
#define FOLD_FLOATS (2 * TEAM)
#define TEAM_FLOATS (FOLD_FLOATS + 4 * TEAM)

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

INLINE uint swap_lanes(Work work, uint value, uint mask) {
#if SHUFFLES
    if (mask < SUBGROUP_LANES) return shuffle_lanes(value, mask);
#endif
    local uint* words = (local uint*)work.shared;
    words[LANE] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = words[LANE ^ mask];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

// Folds the values of each `lanes` neighbours, up to MAX_NEIGHBOURS, in the order of fold_sum16().
#define DEFINE_NEIGHBOURS_FOLD(name, type, OP)                                    \
    INLINE type name(Work work, type value, uint lanes) {                         \
        UNROLL_ON_GPU for (uint mask = lanes / 2; mask != 0; mask /= 2) {         \
            const type other = as_##type(swap_lanes(work, as_uint(value), mask)); \
            value = OP(value, other);                                             \
        }                                                                         \
        return value;                                                             \
    }
DEFINE_NEIGHBOURS_FOLD(neighbours_max, float, LARGER)
DEFINE_NEIGHBOURS_FOLD(neighbours_sum, float, PLUS)
DEFINE_NEIGHBOURS_FOLD(neighbours_largest, int, LARGER)

// Folds one value from each lane. The order makes no difference.
#define DEFINE_TEAM_FOLD(name, type, OP)                                             \
    INLINE type name(Work work, type value) {                                        \
        local type* shared = (local type*)work.shared;                               \
        shared[LANE] = value;                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                \
        if (LANE < 16) {                                                             \
            UNROLL_ON_GPU for (uint i = 16; i < TEAM; i += 16) value =               \
                OP(value, shared[LANE + i]);                                         \
            shared[TEAM + LANE] = value;                                             \
        }                                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                \
        type all = shared[TEAM];                                                     \
        UNROLL_ON_GPU for (uint i = 1; i < 16; i++) all = OP(all, shared[TEAM + i]); \
        return all;                                                                  \
    }
DEFINE_TEAM_FOLD(team_max, float, LARGER)
DEFINE_TEAM_FOLD(team_total, uint, PLUS)
DEFINE_TEAM_FOLD(team_largest, uint, LARGER)

#endif

// For each barrier that may be skipped, PoCL copies all the code that follows, and soon takes
// minutes to compile. So a loop with a barrier runs at least once, and what would do nothing is
// skipped only where that costs nothing.
#define FOR_ONCE_OR_MORE(i, end, step) \
    for (uint i = 0, goes_on_ = 1; goes_on_; i += (step), goes_on_ = i < (end))
#define IF_NEEDED(condition) if ((TEAM != 1 && !ON_GPU) || (condition))

// This lane's share of the vectors that cover `size` floats. Neighbouring lanes read neighbours.
#define FOR_VECTORS(i, size) UNROLL_LOADS for (uint i = LANE; i * VECTOR < (size); i += TEAM)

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

#define FOR_SEGMENTS(first, size) FOR_ONCE_OR_MORE(first, size, TEAM_INPUTS)
#define FOR_SEGMENT_VECTORS(i, first, size)                                        \
    UNROLL_LOADS for (uint start_ = (first) + LANE / CHAIN_LANES * segment_inputs, \
                      end_ = min(start_ + segment_inputs, (uint)(size)),           \
                      i = start_ / VECTOR + LANE % CHAIN_LANES;                    \
                      i * VECTOR < end_; i += CHAIN_LANES)

// Adds the segments that the lanes have summed, of which only the first `left` terms exist. The
// first CHAIN_LANES lanes keep the totals.
INLINE floatv add_segments(Work work, floatv total, floatv sum, uint left) {
#if TEAM == 1
    return total + sum;
#else
    local floatv* sums = (local floatv*)(work.shared + FOLD_FLOATS);
    sums[LANE] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint inputs = LANE < CHAIN_LANES ? min(left, (uint)TEAM_INPUTS) : 0;
    UNROLL_LOADS for (uint s = 0; s * segment_inputs < inputs; s++) total +=
        sums[s * CHAIN_LANES + LANE];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
#endif
}

// The totals of all 16 chains.
INLINE float16 team_chains(Work work, floatv total) {
#if TEAM == 1
    return total;
#else
    local floatv* totals = (local floatv*)(work.shared + FOLD_FLOATS);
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
