// Normalises one row of logits, and fills in the parts of its TokenResult that precede the choice.
// The distribution covers all VOCABULARY logits; only the first TOKENS have text and are ever
// named.

#define LOGIT_STRIDE PAD(VOCABULARY, panel_columns)

typedef struct {
    float score;
    int token;
} Ranked;

#define BEFORE_ALL ((Ranked){INFINITY, -1})

// The token that ranks just after `previous`: higher scores first, then lower ids.
INLINE Ranked next_ranked(Work work, global const float* scores, Ranked previous) {
    floatv best = -INFINITY;
    intv best_tokens = 0;
    FOR_VECTORS(i, TOKENS) {
        const floatv x = load_within((global const floatv*)scores, i, TOKENS, -INFINITY);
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

INLINE float logprob_of(float logit, struct Normalizer normalizer) {
    return (logit - normalizer.highest) - normalizer.log_sum;
}

INLINE void softmax_item(Work work, global const struct Row* rows,
                         global const struct OptionsPage* all_options,
                         global const float* all_logits, global struct Normalizer* normalizers,
                         global struct TokenResult* results) {
    const struct Row row = rows[work.first];
    global const struct OptionsPage* options = all_options + row.slot;
    global const float* logits = all_logits + (size_t)work.first * LOGIT_STRIDE;
    global const floatv* vectors = (global const floatv*)logits;
    global struct TokenResult* result = results + row.result;

    Ranked ranked = next_ranked(work, logits, BEFORE_ALL);
    float highest = ranked.score;
#if VOCABULARY > TOKENS
    for (uint i = TOKENS + LANE; i < VOCABULARY; i += TEAM) highest = LARGER(logits[i], highest);
    highest = team_max(work, highest);
#endif

    // An infinite or NaN logit turns `moment` into NaN, even where its weight is 0.
    floatv sums = 0.0f, moments = 0.0f;
    FOR_SEGMENTS(first, VOCABULARY) {
        floatv sum = 0.0f, moment = 0.0f;
        FOR_SEGMENT_VECTORS(i, first, VOCABULARY) {
            const floatv x = load_within(vectors, i, VOCABULARY, -1e30f) - highest;
            const floatv weight = exp_vector(x);
            sum += weight;
            moment = fma(weight, x, moment);
        }
        sums = add_segments(work, sums, sum, VOCABULARY - first);
        moments = add_segments(work, moments, moment, VOCABULARY - first);
    }
    const float total = team_sum(work, sums), mean = team_sum(work, moments) / total;
    const struct Normalizer normalizer = {highest, isfinite(mean) ? log_scalar(total) : NAN};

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
