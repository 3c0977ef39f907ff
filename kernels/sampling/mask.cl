// masks[row] has a bit for each token, which is set if a constrained task may choose that token
// after the row. There is one work item for each row and each `mask_item_tokens` tokens, so that
// the vocabulary is spread over the whole device.

enum { openings = 512, opening_refused = -2, opening_unsure = -1 };

// The verdict on a token's opening (see TokenBytes): refused, unsure, or else the number of
// lower-case letters that are certain to be allowed after it.
INLINE int judge_opening(Automaton automaton, uint state, uint opening) {
    uint edge = edge_of(automaton, state, opening < 256 ? opening : ' ');
    if (opening >= 256 && edge != 0 && action_of(edge) != action_leave)
        edge = edge_of(automaton, target_of(edge), opening - 256);
    if (edge == 0) return opening_refused;
    if (action_of(edge) == action_leave) return opening_unsure;  // The next state is on the stack.
    return row_of(automaton, target_of(edge))[column_lower_run];
}

// The bits of 32 tokens. Most are decided without a branch, because they are plain text inside a
// string or the verdict on their opening is enough. The automaton is run on the rest.
INLINE uint mask_word(Automaton automaton, global const struct TokenBytes* token_bytes,
                      const struct Cursor* cursor, const short* verdicts, uint first) {
    const uint plain_run = row_of(automaton, cursor->state)[column_plain_run];
    // Reading the weights has evicted the token bytes from every cache since the last cycle.
    global const char* text =
        (global const char*)(token_bytes + TOKENS + 1) + token_bytes[first].start;
    for (uint at = 2048; at < 2048 + 32 * sizeof(struct TokenBytes); at += 64) {
        PREFETCH((global const char*)(token_bytes + first) + at);
        PREFETCH(text + at);
    }

    uint allowed = 0, possible = 0;
    for (size_t i = min(32u, TOKENS - first); i != 0; i--) {
        global const struct TokenBytes* token = token_bytes + first + i - 1;
        const int verdict = TEAM == 1 ? verdicts[token->opening]
                                      : judge_opening(automaton, cursor->state, token->opening);
        allowed = 2 * allowed + ((token->plain_size <= plain_run) | (token->tail_size <= verdict));
        possible = 2 * possible + (verdict != opening_refused);
    }
    uint doubtful = possible & ~allowed;
    while (doubtful != 0) {
        const uint i = 31 - clz(doubtful);
        doubtful ^= 1u << i;
        struct Cursor trial;
        allowed |= (uint)try_token(automaton, token_bytes, first + i, cursor, &trial) << i;
    }
    return allowed;
}

INLINE void mask_item(Work work, global const struct Row* rows,
                      global const struct OptionsPage* all_options,
                      global const struct TaskProgress* states, global const int* all_tokens,
                      global const ushort* automata, global const struct TokenBytes* token_bytes,
                      global uint* masks) {
    const struct Row row = rows[work.first];
    global const struct OptionsPage* options = all_options + row.slot;
    if (!options->constrained || (row.next_token >= 0 && !options->verifies)) return;

    const Automaton automaton = automaton_of(automata, row.slot);
    const History history = {all_tokens + (size_t)row.slot * work.params.context, row.position + 1,
                             options->prompt_length};
    struct Cursor cursor = states[row.slot].cursor;
    // `select` never accepts a draft token that is not allowed, so the row after one needs no mask.
    if (!catch_up(automaton, token_bytes, history, options->thought_budget, &cursor)) return;
    const uint accepts = row_of(automaton, cursor.state)[column_ending] != ending_unfinished;

    // A team of one lane handles far more tokens than there are openings, so it tabulates them.
    short verdicts[TEAM == 1 ? openings : 1];
    for (uint opening = 0; TEAM == 1 && opening < openings; opening++)
        verdicts[opening] = judge_opening(automaton, cursor.state, opening);

    const uint end = min((work.column + 1) * mask_item_tokens, (uint)TOKENS);
    for (uint first = work.column * mask_item_tokens + LANE * 32; first < end; first += TEAM * 32) {
        uint word = mask_word(automaton, token_bytes, &cursor, verdicts, first);
        FOR_SEQUENCES(at, options->stops) {
            const uint bit = options->stops.words[at + 1] - first;
            if (options->stops.words[at] == 1 && bit < 32)
                word = (word & ~(1u << bit)) | accepts << bit;
        }
        masks[(size_t)work.first * MASK_WORDS + first / 32] = word;
    }
}
