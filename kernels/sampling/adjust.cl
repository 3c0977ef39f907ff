// Biases, penalties and bans: what a task's options and history do to the logits before sampling.

// A task's tokens so far.
typedef struct {
    global const int* tokens;
    uint length;
    uint prompt_length;
} History;

#define MASK_WORDS ((TOKENS + 31) / 32)

#define FOR_SEQUENCES(at, list) for (uint at = 0; at < (list).size; at += (list).words[at] + 1)

INLINE bool output_ends_with(History history, global const int* tokens, uint count) {
    if (count > history.length - history.prompt_length) return false;
    for (uint i = 0; i < count; i++)
        if (history.tokens[history.length - count + i] != tokens[i]) return false;
    return true;
}

INLINE bool has_penalties(global const struct OptionsPage* options) {
    return options->repetition_penalty != 1.0f || options->presence_penalty != 0.0f ||
           options->frequency_penalty != 0.0f;
}

INLINE bool needs_adjusting(global const struct OptionsPage* options, History history) {
    return has_penalties(options) || options->bias_count != 0 || options->bad_words.size != 0 ||
           history.length < options->min_length || options->constrained;
}

// Writes the adjusted logits to `scores`. `mask` is the output of the `mask` step, and `marks` is
// scratch with a word for each token.
INLINE void adjust(global const struct OptionsPage* options, History history,
                   global const float* logits, global const uint* mask, global float* scores,
                   volatile global uint* marks) {
    const uint penalised = has_penalties(options) ? history.length : 0;
    FOR_VECTORS(i, TOKENS) {
        ((global floatv*)scores)[i] = ((global const floatv*)logits)[i];
        if (penalised != 0) ((global intv*)marks)[i] = 0;
    }
    team_sync();

    for (uint i = LANE; i < options->bias_count; i += TEAM)
        scores[options->bias_tokens[i]] += options->biases[i];
    // A mark is twice the count in the output, plus one if the prompt has the token.
    for (uint i = LANE; i < penalised; i += TEAM) {
        if (i < history.prompt_length)
            atomic_or(marks + history.tokens[i], 1);
        else
            atomic_add(marks + history.tokens[i], 2);
    }
    team_sync();

    for (uint i = LANE; i < penalised; i += TEAM) {
        const int token = history.tokens[i];
        const uint mark = atomic_xchg(marks + token, 0);  // So a repeated token is penalised once.
        if (mark == 0) continue;
        float score = scores[token];
        score = score > 0.0f ? divide_scalar(score, options->repetition_penalty)
                             : score * options->repetition_penalty;
        score -= options->frequency_penalty * (float)(mark / 2);
        if (mark / 2 != 0) score -= options->presence_penalty;
        scores[token] = clamp(score, -1e37f, 1e37f);
    }
    team_sync();

    FOR_VECTORS(i, options->constrained ? TOKENS : 0) {
        const intv bits = (intv)(mask[i * VECTOR / 32] >> i * VECTOR % 32) >> VECTOR_INDICES & 1;
        global floatv* vector = (global floatv*)scores + i;
        *vector = bits != 0 ? *vector : (floatv)(-INFINITY);
    }
    team_sync();

    if (LANE == 0) {
        FOR_SEQUENCES(at, options->bad_words) {
            global const int* sequence = options->bad_words.words + at;
            if (output_ends_with(history, sequence + 1, sequence[0] - 1))
                scores[sequence[sequence[0]]] = -INFINITY;
        }
        FOR_SEQUENCES(at, options->stops) {
            if (history.length < options->min_length && options->stops.words[at] == 1)
                scores[options->stops.words[at + 1]] = -INFINITY;
        }
    }
    team_sync();
}
