// Normalises one row of logits, and fills in the parts of its TokenResult that precede the choice.
// The distribution covers all VOCABULARY logits; only the first TOKENS have text and are ever
// named.

#define LOGIT_STRIDE PAD(VOCABULARY, panel_columns)

typedef struct {
    float score;
    int token;
} Ranked;

#define BEFORE_ALL ((Ranked){INFINITY, -1})

// The token that ranks just after `previous`, among the first `count`: higher scores first, then
// lower ids.
INLINE Ranked next_ranked_of(Work work, global const float* scores, uint count, Ranked previous) {
    floatv best = -INFINITY;
    intv best_tokens = 0;
    FOR_VECTORS(i, count) {
        const floatv x = load_within((global const floatv*)scores, i, count, -INFINITY);
        const intv tokens = VECTOR_INDICES + (int)(i * VECTOR);
        const intv after =
            (x < previous.score) | ((x == previous.score) & (tokens > previous.token));
        const floatv candidate = after ? x : (floatv)(-INFINITY);
        best_tokens = candidate > best ? tokens : best_tokens;
        best = LARGER(candidate, best);
    }
    const float score = team_max(work, fold_max(best));
    // Ids are below 2^24, so floats hold them exactly.
    const floatv negated = best == score ? -convert_floatv(best_tokens) : (floatv)(-INFINITY);
    return (Ranked){score, (int)-team_max(work, fold_max(negated))};
}

INLINE Ranked next_ranked(Work work, global const float* scores, Ranked previous) {
    return next_ranked_of(work, scores, TOKENS, previous);
}

INLINE float logprob_of(float logit, struct Normalizer normalizer) {
    return (logit - normalizer.highest) - normalizer.log_sum;
}

// Of the logits from `first` up to `end`.
INLINE struct Peak peak_of(Work work, global const float* logits, uint first, uint end) {
    const Ranked best =
        next_ranked_of(work, logits + first, sub_sat(min(end, (uint)TOKENS), first), BEFORE_ALL);
    float highest = best.score;
#if VOCABULARY > TOKENS
    for (uint i = max(first, (uint)TOKENS) + LANE; i < end; i += TEAM)
        highest = LARGER(logits[i], highest);
    highest = team_max(work, highest);
#endif
    return (struct Peak){best.score, first + best.token, highest};
}

// The sums of e^x and of x * e^x. An infinite or NaN logit makes the second NaN, even where its
// weight is 0.
typedef struct {
    floatv weights, moments;
} Masses;

// This lane's chains of its segment, for the segments from `first` on.
INLINE Masses segment_masses(global const float* logits, uint first, uint end, float highest) {
    Masses sums = {0.0f, 0.0f};
    FOR_SEGMENT_VECTORS(i, first, end) {
        const floatv x = load_within((global const floatv*)logits, i, end, -1e30f) - highest;
        const floatv weight = exp_vector(x);
        sums = (Masses){sums.weights + weight, fma(weight, x, sums.moments)};
    }
    return sums;
}

INLINE void write_softmax(Work work, global const struct Row* rows,
                          global const struct OptionsPage* all_options, global const float* logits,
                          struct Peak peak, Masses totals, global struct Normalizer* normalizers,
                          global struct TokenResult* results) {
    const struct Row row = rows[work.first];
    global const struct OptionsPage* options = all_options + row.slot;
    global struct TokenResult* result = results + row.result;
    const float total = team_sum(work, totals.weights);
    const float mean = divide_scalar(team_sum(work, totals.moments), total);
    const struct Normalizer normalizer = {peak.highest, isfinite(mean) ? log_scalar(total) : NAN};

    Ranked ranked = {peak.score, peak.token};
    const uint top_count = min(options->top_logprobs, (uint)TOKENS);
    if (LANE == 0) {
        normalizers[work.first] = normalizer;
        result->likeliest = ranked.token;
        result->entropy = normalizer.log_sum - mean;
        result->top_count = top_count;
        for (uint i = 0; i < options->label_count; i++)
            result->label_logprobs[i] = logprob_of(logits[options->labels[i]], normalizer);
        if (row.next_token >= 0) {
            result->token = row.next_token;
            result->logprob = logprob_of(logits[row.next_token], normalizer);
        }
    }
    for (uint i = 0; i < top_count; i++) {
        if (LANE == 0) {
            result->top_tokens[i] = ranked.token;
            result->top_logprobs[i] = logprob_of(ranked.score, normalizer);
        }
        ranked = next_ranked(work, logits, ranked);
    }
}

INLINE void softmax_item(Work work, global const struct Row* rows,
                         global const struct OptionsPage* all_options,
                         global const float* all_logits, global struct Normalizer* normalizers,
                         global struct TokenResult* results) {
    global const float* logits = all_logits + (size_t)work.first * LOGIT_STRIDE;
    const struct Peak peak = peak_of(work, logits, 0, VOCABULARY);
    Masses totals = {0.0f, 0.0f};
    FOR_SEGMENTS(first, VOCABULARY) {
        const Masses sums = segment_masses(logits, first, VOCABULARY, peak.highest);
        totals.weights = add_segments(work, totals.weights, sums.weights, VOCABULARY - first);
        totals.moments = add_segments(work, totals.moments, sums.moments, VOCABULARY - first);
    }
    write_softmax(work, rows, all_options, logits, peak, totals, normalizers, results);
}
