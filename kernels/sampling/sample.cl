// Drawing a token without sorting the vocabulary: every filter is a threshold on the scores.

// Maps floats to unsigned integers in the same order, and back.
INLINE uint order_of(float x) {
    return as_uint(x) ^ (as_int(x) < 0 ? 0xffffffffu : 0x80000000u);
}
INLINE float from_order(uint order) {
    return as_float(order ^ (order >> 31 ? 0x80000000u : 0xffffffffu));
}

// One step of a bisection for a score that exactly `k` reach, given how many reach `middle`.
INLINE uint2 narrowed(uint2 bounds, uint middle, uint count, uint k) {
    return (uint2)(count >= k ? middle : bounds.x, count == k  ? middle
                                                   : count < k ? middle - 1
                                                               : bounds.y);
}

#define BISECT(bounds, k, floor, reached)                              \
    do {                                                               \
        const uint middle = bounds.y - (bounds.y - bounds.x) / 2;      \
        const float floor = from_order(middle);                        \
        const uint count = (uint)fold_sum(convert_floatv(-(reached))); \
        bounds = narrowed(bounds, middle, team_total(work, count), k); \
    } while (bounds.x < bounds.y)

// Less than 0 by how many of this lane's scores reach `floor`, among the first `size`.
INLINE intv count_reaching(global const floatv* scores, uint size, float floor) {
    intv counts = 0;
    FOR_VECTORS(i, size) counts += load_within(scores, i, TOKENS, -INFINITY) >= floor;
    return counts;
}

#if TEAM != 1
// Each step of a bisection would read all the scores. But the kth best of the lanes' own best is a
// floor that few more than k reach, and those fit the lanes' registers. If they do not, the bounds
// that this returns are only narrower.
INLINE uint2 bisect_candidates(Work work, global const floatv* scores, uint2 bounds, uint k) {
    floatv best = -INFINITY;
    FOR_VECTORS(i, bounds.x < bounds.y ? TOKENS : 0) {
        const floatv x = load_within(scores, i, TOKENS, -INFINITY);
        best = LARGER(x, best);
    }
    uint2 of_best = bounds;
    BISECT(of_best, k, floor, best >= floor);
    bounds.x = of_best.x;

    local float* candidates = work.shared + FOLD_FLOATS;
    volatile local uint* found = (local uint*)candidates - 1;
    ((local floatv*)candidates)[LANE] = -INFINITY;
    if (LANE == 0) *found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const float lowest = from_order(bounds.x);
    FOR_VECTORS(i, bounds.x < bounds.y && fold_max(best) >= lowest ? TOKENS : 0) {
        const Floats x = {load_within(scores, i, TOKENS, -INFINITY)};
        UNROLL for (uint e = 0; e < VECTOR; e++) {
            const uint place = x.at[e] >= lowest ? atomic_inc(found) : UINT_MAX;
            if (place < TEAM * VECTOR) candidates[place] = x.at[e];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const floatv own = ((local floatv*)candidates)[LANE];
    const bool fit = *found <= TEAM * VECTOR;
    uint2 exact = (uint2)(bounds.x, fit ? bounds.y : bounds.x);
    barrier(CLK_LOCAL_MEM_FENCE);
    BISECT(exact, k, floor, own >= floor);
    return fit ? exact : bounds;
}
#endif

// Finds by bisection a score that only the best k tokens, and any that tie with them, reach.
INLINE float top_k_floor(Work work, global const floatv* scores, float highest, uint k) {
    const uint lowest = order_of(-FLT_MAX);
    uint2 bounds = (uint2)(lowest, k == 0 || k >= TOKENS ? lowest : order_of(highest));
#if TEAM != 1
    bounds = bisect_candidates(work, scores, bounds, k);
#endif
    BISECT(bounds, k, floor, count_reaching(scores, bounds.x < bounds.y ? TOKENS : 0, floor));
    return from_order(bounds.x);
}

// The total weight of the tokens that score above `pivot`, in the 16 chains of a sum over a row.
INLINE float16 masses_above(Work work, global const floatv* scores, global const floatv* weights,
                            float pivot) {
    floatv total = 0.0f;
    FOR_SEGMENTS(first, TOKENS) {
        floatv sum = 0.0f;
        FOR_SEGMENT_VECTORS(i, first, TOKENS)
        sum += select((floatv)(0.0f), weights[i], scores[i] > pivot);
        total = add_segments(work, total, sum, TOKENS - first);
    }
    return team_chains(work, total);
}

// Picks a chain with a probability proportional to its mass. `unit` is a random number in [0, 1).
INLINE uint pick_chain(const Floats16* masses, float unit) {
    float total = 0.0f, sum = 0.0f;
    for (uint i = 0; i < 16; i++) total += masses->at[i];
    uint picked = 0;
    for (uint i = 0; i < 16 && sum <= unit * total; i++) {
        sum += masses->at[i];
        if (masses->at[i] > 0.0f) picked = i;
    }
    return picked;
}

// Adds up a chain's weights in the segment at `first`, until that and `earlier` pass `target`.
// Sets `token` to the last that had any weight.
INLINE float walk_chain(global const float* scores, global const float* weights, float pivot,
                        uint first, float earlier, float target, uint* token) {
    float sum = 0.0f;
    UNROLL_ON_GPU for (uint i = 0; i < segment_inputs; i += 16) {
        const uint at = min(first + i, TOKENS - 1u);
        const float weight = weights[at];
        const bool counts =
            (scores[at] > pivot) & (at == first + i) & (earlier + sum <= target) & (weight > 0.0f);
        sum += counts ? weight : 0.0f;
        *token = counts ? at : *token;
    }
    return sum;
}

// Draws one of the tokens that score above `pivot`: first a chain, then the segment in which its
// weights pass a target, then the token. It adds them up as masses_above() did.
INLINE int draw(Work work, global const float* scores, global const float* weights, float pivot,
                Floats16 masses, float4 units) {
    const uint chain = pick_chain(&masses, units.y);
    const float target = units.z * masses.at[chain];
    uint token = 0, start = 0;
    float total = 0.0f, earlier = 0.0f;
    uint first = chain;
    do {
        float sum = walk_chain(scores, weights, pivot, first + LANE * segment_inputs, 0.0f,
                               INFINITY, &token);
#if TEAM != 1
        work.shared[LANE] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        UNROLL_LOADS for (uint s = 0; s < TEAM; s++) {
            if (TEAM != 1) sum = work.shared[s];
            if (sum > 0.0f && total <= target) start = first + s * segment_inputs, earlier = total;
            total += sum;
        }
        team_sync();
        first += TEAM * segment_inputs;
    } while (first < TOKENS && total <= target);
    token = 0;
    walk_chain(scores, weights, pivot, start, earlier, target, &token);
    return token;
}

// Samples with temperature, min-p, top-k and top-p. `weights` is scratch with a float for each
// token.
INLINE int sample(Work work, global const struct OptionsPage* options, uint position,
                  global const float* scores, float highest, global float* weights) {
    global const floatv* score_vectors = (global const floatv*)scores;
    global floatv* weight_vectors = (global floatv*)weights;
    const float floor = top_k_floor(work, score_vectors, highest, options->top_k);
    const float inverse_temperature = options->inverse_temperature, min_p = options->min_p;

    FOR_VECTORS(i, TOKENS) {
        const floatv x = load_within(score_vectors, i, TOKENS, -INFINITY);
        const floatv weight = exp_vector((x - highest) * inverse_temperature);
        weight_vectors[i] = x >= floor && weight >= min_p ? weight : (floatv)(0.0f);
    }
    team_sync();

    // Top-p by rejection. A token is in the nucleus if those above it weigh less than top_p. If it
    // is not, neither is anything below it, so the next draw leaves all of those out.
    const uint2 seed = (uint2)(options->seed_low, options->seed_high);
    float pivot = -INFINITY, nucleus = 0.0f;
    int token = 0;
    for (uint attempt = 0; attempt == 0 || options->top_p < 1.0f; attempt++) {
        const Floats16 masses = {masses_above(work, score_vectors, weight_vectors, pivot)};
        const float above = fold_sum16(masses.vector);
        if (attempt == 0)
            nucleus = options->top_p * above;
        else if (!(above > 0.0f && above >= nucleus))
            break;
        const float4 units = random_units(seed, (uint4)(position, options->choice, attempt, 0));
        token = draw(work, scores, weights, pivot, masses, units);
        pivot = scores[token];
    }
    return token;
}
