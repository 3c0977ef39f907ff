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
        const uint count = team_total(work, (uint)fold_sum(convert_floatv(counts)));
        low = count >= k ? middle : low;
        high = count == k ? middle : count < k ? middle - 1 : high;
    }
    return from_order(low);
}

// The total weight of the tokens that score above `pivot`, in the 16 chains of a sum over a row.
INLINE float16 masses_above(Work work, global const floatv* scores, global const floatv* weights,
                            float pivot) {
    floatv total = 0.0f;
    FOR_SEGMENTS(first, TOKENS) {
        floatv sum = 0.0f;
        FOR_SEGMENT_VECTORS(i, first, TOKENS)
        sum += scores[i] > pivot ? weights[i] : (floatv)(0.0f);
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

// Draws one of the tokens that score above `pivot`: first a chain, and then one of that chain's
// tokens, whose weights it adds up as masses_above() did.
INLINE int draw(Work work, global const float* scores, global const float* weights, float pivot,
                Floats16 masses, float4 units) {
    uint token = 0;
    if (LANE == 0) {
        const uint chain = pick_chain(&masses, units.y);
        const float target = units.z * masses.at[chain];
        float earlier = 0.0f, sum = 0.0f;
        for (uint i = chain; i < TOKENS && earlier + sum <= target; i += 16) {
            if (i % segment_inputs == chain) earlier += sum, sum = 0.0f;
            const float weight = scores[i] > pivot ? weights[i] : 0.0f;
            sum += weight;
            token = weight > 0.0f ? i : token;
        }
    }
    return (int)team_largest(work, token);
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
