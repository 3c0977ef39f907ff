// A bit for each token: may a constrained task choose it after this row? One work item for each row
// and `mask_item_tokens` tokens, so that the whole device shares the vocabulary.

// The state after an edge, or state 0 where it leaves and only the stack knows.
INLINE uint state_after(uint edge) {
    return action_of(edge) == action_leave ? 0 : target_of(edge);
}

// The bits of 32 tokens. Most are settled by their summaries, with no walk. Inside a string, plain
// text is allowed. Elsewhere the first two bytes rule a token out, or lead to a state that is sure
// to take the lower-case letters after them.
INLINE uint mask_word(Automaton automaton, global const struct Spelling* spellings,
                      const struct Cursor* cursor, uint first) {
    const uint plain_run = row_of(automaton, cursor->state)[column_plain_run];
    const uint count = min(32u, TOKENS - first);
    uint allowed = 0, doubtful = 0;
    for (uint i = 0; i < count; i++) {
        const uchar4 summary = as_uchar4(spellings[first + i].summary);
        if (summary.z <= plain_run) {
            allowed |= 1u << i;
            continue;
        }
        const uint one = edge_of(automaton, cursor->state, summary.x);
        const uint two = edge_of(automaton, state_after(one), summary.y);
        const uint lower_run = row_of(automaton, state_after(two))[column_lower_run];
        const bool needs_walk = (action_of(one) == action_leave) | (summary.w == 1);
        const bool possible = (one != 0) & (needs_walk | (two != 0));
        const bool sure = possible & !needs_walk & (action_of(two) != action_leave) &
                          (summary.w <= min(2 + lower_run, 254u));
        allowed |= (uint)sure << i;
        doubtful |= (uint)(possible & !sure) << i;
    }
    while (doubtful != 0) {
        const uint i = 31 - clz(doubtful);
        doubtful ^= 1u << i;
        struct Cursor trial;
        allowed |= (uint)try_token(automaton, spellings, first + i, cursor, &trial) << i;
    }
    return allowed;
}

STEP mask_item(Work work, global const struct Batch* batch, global const struct Row* rows,
               global const struct OptionsPage* all_options, global const struct TaskState* states,
               global const int* all_tokens, global const ushort* automata,
               global const struct Spelling* spellings, global uint* masks) {
    const struct Row row = rows[work.first];
    global const struct OptionsPage* options = all_options + row.slot;
    if (!options->constrained || row.next_token >= 0) return;

    const Automaton automaton = automaton_of(automata, row.slot);
    const History history = {all_tokens + (size_t)row.slot * CONTEXT, row.position + 1,
                             options->prompt_length};
    struct Cursor cursor = states[row.slot].cursor;
    // `select` never gets past a guess that is not allowed.
    if (!catch_up(automaton, spellings, history, &cursor)) return;
    const uint accepts = row_of(automaton, cursor.state)[column_ending] != ending_unfinished;

    const uint end = min((work.column + 1) * mask_item_tokens, (uint)TOKENS);
    for (uint first = work.column * mask_item_tokens + LANE * 32; first < end; first += TEAM * 32) {
        uint word = mask_word(automaton, spellings, &cursor, first);
        FOR_SEQUENCES(at, options->stops) {
            const uint bit = options->stops.words[at + 1] - first;
            if (options->stops.words[at] == 1 && bit < 32)
                word = (word & ~(1u << bit)) | accepts << bit;
        }
        masks[(size_t)work.first * MASK_WORDS + first / 32] = word;
    }
}
