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

#define TEAM_FLOATS (TEAM * 16)

#if TEAM == 1

#define LANE 0u

INLINE void team_sync() {}
INLINE float team_sum(Work work, float value) {
    return value;
}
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

// Folds one value from each lane, in a fixed order and with no assumption about warps.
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
DEFINE_TEAM_FOLD(team_sum, float, PLUS)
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
