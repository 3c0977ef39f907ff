// Ends the cycle for one span: chooses the task's next tokens if it needs any, advances its state,
// decides whether it has finished, and stamps its control page.
//
// A draft token is accepted only if it equals the token just chosen. Its row is then exactly the
// row that the next cycle would have had, with the same logits and random numbers, so speculation
// changes no bit of a result. A task that verifies goes through the rows of its expected tokens in
// the same way, and ends at the first that it would not have chosen.

// Returns -1 if every token is banned. `scores` and `weights` are scratch, a row of logits each.
INLINE int choose(Work work, global const struct OptionsPage* options, History history,
                  global const float* logits, global const uint* mask, int likeliest,
                  global float* scores, global float* weights) {
    Ranked best = {logits[likeliest], likeliest};
    if (needs_adjusting(options, history)) {
        adjust(options, history, logits, mask, scores, (volatile global uint*)weights);
        best = next_ranked(work, scores, BEFORE_ALL);
        logits = scores;
    }
    if (best.score == -INFINITY || options->inverse_temperature == 0.0f)
        return best.score == -INFINITY ? -1 : best.token;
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

// Advances the task's automaton over its new token, and returns the reason to finish, if any.
INLINE uint finish_after(global const struct OptionsPage* options, History history,
                         Automaton automaton, global const struct TokenBytes* token_bytes,
                         struct Cursor* cursor) {
    if (reached_stop(options, history)) return finish_stop;
    if (options->constrained &&
        catch_up(automaton, token_bytes, history, options->thought_budget, cursor) &&
        row_of(automaton, cursor->state)[column_ending] == ending_complete)
        return finish_stop;
    return finish_none;
}

INLINE void select_item(Work work, global const struct Span* spans,
                        global const int* first_final_rows,
                        global const struct OptionsPage* all_options,
                        global const float* all_logits, global const struct Normalizer* normalizers,
                        global const uint* masks, global const ushort* automata,
                        global const struct TokenBytes* token_bytes, global float* scores,
                        global float* weights, global struct TaskProgress* states,
                        global int* all_tokens, global struct TokenResult* results,
                        global struct ControlPage* control_pages) {
    const struct Span span = spans[work.first];
    const int first_row = first_final_rows[work.first];
    const bool live = first_row >= 0 && !states[span.slot].finish;
    const uint drafts = live ? drafts_in(span, states + span.slot) : 0;
    global const struct OptionsPage* options = all_options + span.slot;
    global int* tokens = all_tokens + (size_t)span.slot * work.params.context;
    const size_t scratch = (size_t)work.first * LOGIT_STRIDE;
    struct TaskProgress state = states[span.slot];  // Every lane keeps its copy up to date.

    uint result_count = live ? span.logit_rows : 0;
    if (live) state.settled = state.position += span.rows;
    for (uint i = 0; i < result_count; i++)
        if (isnan(normalizers[first_row + i].log_sum)) state.finish = finish_non_finite;
    if (state.finish == finish_non_finite) result_count = 0;

    const uint known = state.length;
    bool choosing = result_count != 0 && (options->verifies || state.position == known);
    uint accepted = 0, i = options->verifies ? 0 : result_count - 1;
    if (choosing) state.length = state.position + 1 - (result_count - i);
    for (; choosing; i++) {
        const size_t row = first_row + i;
        global const float* logits = all_logits + row * LOGIT_STRIDE;
        global struct TokenResult* result = results + span.result + i;
        // A draft row with a NaN is not accepted. The next cycle computes that row again and fails
        // on it, exactly as it would without speculation.
        const bool has_draft = accepted < drafts && !isnan(normalizers[row + 1].log_sum);
        const bool is_expected = state.length < known;
        const int next = has_draft || is_expected ? tokens[state.length] : -1;
        History history = {tokens, state.length, options->prompt_length};
        const int token = choose(work, options, history, logits, masks + row * MASK_WORDS,
                                 result->likeliest, scores + scratch, weights + scratch);
        team_sync();
        if (LANE == 0 && token >= 0) {
            result->token = tokens[state.length] = token;
            result->logprob = logprob_of(logits[token], normalizers[row]);
        }
        team_sync();

        if (token >= 0) {
            history.length = ++state.length;
            state.finish = finish_after(options, history, automaton_of(automata, span.slot),
                                        token_bytes, &state.cursor);
        } else {
            state.finish = finish_no_token;
        }
        result_count = i + (token >= 0);
        if (!state.finish && is_expected && token != next) state.finish = finish_length;
        choosing = !state.finish && token == next && (!is_expected || i + 1 < span.logit_rows);
        if (choosing && !is_expected) accepted++, state.position++;
    }
    state.length = max(state.length, known);
    team_sync();  // Every lane has read the state before one writes it.
    if (LANE != 0) return;

    if (!state.finish && state.position + 1 >= options->max_length) state.finish = finish_length;
    if (drafts != 0 && !state.draft.proposed)
        state.trust = clamp(state.trust + (2 * accepted >= drafts ? 1 : -1), -8, 1);
    settle_draft_model(&state, accepted);
    state.drafts = 0;
    states[span.slot] = state;
    control_pages[span.control] = (struct ControlPage){
        control_magic, span.cycle, span.slot, state.position, result_count, state.finish, drafts};
}
