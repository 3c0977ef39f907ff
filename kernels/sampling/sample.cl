// Drawing a token without sorting the vocabulary: every filter is a threshold on the scores.

// Maps floats to unsigned integers in the same order, and back.
INLINE uint order_of(float x) {
    return as_uint(x) ^ (as_int(x) < 0 ? 0xffffffffu : 0x80000000u);
}
INLINE float from_order(uint order) {
    return as_float(order ^ (order >> 31 ? 0x80000000u : 0xffffffffu));
}

// Finds by bisection a score that only the best k tokens, and any that tie with them, reach.
INLINE float top_k_floor(Work work, global const floatv* scores, float highest, uint k) {
    uint low = order_of(-FLT_MAX);
    uint high = k == 0 || k >= TOKENS ? low : order_of(highest);
    while (low < high) {
        const uint middle = high - (high - low) / 2;
        const float floor = from_order(middle);
        intv counts = 0;
        FOR_VECTORS(i, TOKENS) counts -= load_within(scores, i, TOKENS, -INFINITY) >= floor;
        const uint count = (uint)team_sum(work, fold_sum(convert_floatv(counts)));
        low = count >= k ? middle : low;
        high = count == k ? middle : count < k ? middle - 1 : high;
    }
    return from_order(low);
}

// Defines a function that picks one of `count` indices, with a probability proportional to its
// mass. `unit` is a random number in [0, 1). OpenCL C 1.2 needs a copy for each address space.
#define DEFINE_PICK(name, space)                                          \
    INLINE uint name(space const float* masses, uint count, float unit) { \
        float total = 0.0f, sum = 0.0f;                                   \
        for (uint i = 0; i < count; i++) total += masses[i];              \
        uint picked = 0;                                                  \
        for (uint i = 0; i < count && sum <= unit * total; i++) {         \
            sum += masses[i];                                             \
            if (masses[i] > 0.0f) picked = i;                             \
        }                                                                 \
        return picked;                                                    \
    }
DEFINE_PICK(pick_private, private)
DEFINE_PICK(pick_local, local)

// Draws one of the tokens that score above `pivot`. Each element of a lane's `masses` is the total
// weight of the tokens at one offset, with a stride of TEAM * VECTOR. So this picks a lane, then an
// element, and then walks only that element's tokens.
INLINE int draw(Work work, global const float* scores, global const float* weights, float pivot,
                Floats masses, float4 units) {
    uint lane = 0;
#if TEAM > 1
    work.shared[2 * TEAM + LANE] = fold_sum(masses.vector);
    barrier(CLK_LOCAL_MEM_FENCE);
    lane = pick_local(work.shared + 2 * TEAM, TEAM, units.x);
#endif
    int token = 0;
    if (LANE == lane) {
        const uint element = pick_private(masses.at, VECTOR, units.y);
        const float target = units.z * masses.at[element];
        float sum = 0.0f;
        for (uint i = lane * VECTOR + element; i < TOKENS && sum <= target; i += TEAM * VECTOR) {
            const float weight = scores[i] > pivot ? weights[i] : 0.0f;
            sum += weight;
            token = weight > 0.0f ? (int)i : token;
        }
    }
    return (int)team_max(work, (float)token);
}

// Samples with temperature, min-p, top-k and top-p. `weights` is scratch with a float for each
// token.
INLINE int sample(Work work, global const struct OptionsPage* options, uint position,
                  global const float* scores, float highest, global float* weights) {
    global const floatv* score_vectors = (global const floatv*)scores;
    global floatv* weight_vectors = (global floatv*)weights;
    const float floor = top_k_floor(work, score_vectors, highest, options->top_k);
    const float inverse_temperature = options->inverse_temperature, min_p = options->min_p;

    Floats masses = {(floatv)(0.0f)};
    FOR_VECTORS(i, TOKENS) {
        const floatv x = load_within(score_vectors, i, TOKENS, -INFINITY);
        const floatv weight = exp_vector((x - highest) * inverse_temperature);
        const floatv kept = x >= floor && weight >= min_p ? weight : (floatv)(0.0f);
        weight_vectors[i] = kept;
        masses.vector += kept;
    }
    const float nucleus = options->top_p * team_sum(work, fold_sum(masses.vector));

    // Top-p by rejection. A token is in the nucleus if those above it weigh less than top_p. If it
    // is not, neither is anything below it, so the next draw leaves all of those out.
    const uint2 seed = (uint2)(options->seed_low, options->seed_high);
    float pivot = -INFINITY;
    int token;
    bool accepted = false;
    for (uint attempt = 0; !accepted; attempt++) {
        const float4 units = random_units(seed, (uint4)(position, options->choice, attempt, 0));
        token = draw(work, scores, weights, pivot, masses, units);
        pivot = scores[token];
        masses.vector = 0.0f;
        FOR_VECTORS(i, options->top_p < 1.0f ? TOKENS : 0) {
            masses.vector += score_vectors[i] > pivot ? weight_vectors[i] : (floatv)(0.0f);
        }
        const float above = team_sum(work, fold_sum(masses.vector));
        accepted = !(above > 0.0f && above >= nucleus);
    }
    return token;
}
