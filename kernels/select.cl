// Ends the cycle for one span: chooses the task's next token if it needs one, moves its state on,
// decides whether it has finished, and stamps its control page.

// Returns -1 if every token is banned. `scores` and `weights` are scratch, a row of logits each.
INLINE int choose(Work work, global const struct OptionsPage* options, History history,
                  global const float* logits, int likeliest, global float* scores,
                  global float* weights) {
    Ranked best = {logits[likeliest], likeliest};
    if (needs_adjusting(options, history)) {
        adjust(options, history, logits, scores, (volatile global uint*)weights);
        best = next_ranked(work, scores, BEFORE_ALL);
        logits = scores;
    }
    if (best.score == -INFINITY) return -1;
    if (options->inverse_temperature == 0.0f) return best.token;
    return sample(work, options, history.length, logits, best.score, weights);
}

INLINE bool reached_stop(global const struct OptionsPage* options, History history) {
    if (history.length <= options->min_length) return false;
    FOR_SEQUENCES(at, options->stops) {
        global const int* sequence = options->stops.words + at;
        if (output_ends_with(history, sequence + 1, sequence[0])) return true;
    }
    return false;
}

STEP select_item(Work work, global const struct Batch* batch, global const struct Span* spans,
                 global const int* first_final_rows, global const struct OptionsPage* all_options,
                 global const float* all_logits, global const struct Normalizer* normalizers,
                 global float* scores, global float* weights, global struct TaskState* states,
                 global int* all_tokens, global struct TokenResult* results,
                 global struct ControlPage* control_pages) {
    const struct Span span = spans[work.first];
    const int first_row = first_final_rows[work.first];
    const bool live = first_row >= 0;
    global const struct OptionsPage* options = all_options + span.slot;
    global int* tokens = all_tokens + (size_t)span.slot * CONTEXT;
    struct TaskState state = states[span.slot];
    team_sync();  // Every lane has read the state before one writes it.

    uint result_count = live ? span.logit_rows : 0;
    if (live) state.position += span.rows;
    for (uint i = 0; i < result_count; i++)
        if (isnan(normalizers[first_row + i].log_sum)) state.finish = finish_non_finite;
    if (state.finish == finish_non_finite) result_count = 0;

    const bool choosing = result_count != 0 && state.position == state.length;
    const uint row = first_row + result_count - 1, result = span.result + result_count - 1;
    History history = {tokens, state.length, options->prompt_length};
    int token = -1;
    if (choosing) {
        const size_t scratch = (size_t)work.first * LOGIT_STRIDE;
        token = choose(work, options, history, all_logits + (size_t)row * LOGIT_STRIDE,
                       results[result].likeliest, scores + scratch, weights + scratch);
    }
    team_sync();
    if (LANE != 0) return;

    if (token >= 0) {
        results[result].token = token;
        results[result].logprob =
            logprob_of(all_logits[(size_t)row * LOGIT_STRIDE + token], normalizers[row]);
        tokens[state.length] = token;
        history.length = ++state.length;
        if (reached_stop(options, history)) state.finish = finish_stop;
    } else if (choosing) {
        result_count--;
        state.finish = finish_no_token;
    }
    if (!state.finish && state.position + 1 >= options->max_length) state.finish = finish_length;

    states[span.slot] = state;
    control_pages[span.control] = (struct ControlPage){control_magic,  span.cycle,   span.slot,
                                                       state.position, result_count, state.finish};
}
