// A bit for each token: may a constrained task choose it after this row? One work item for each row
// and `mask_item_tokens` tokens, so that the whole device shares the vocabulary.

// The bits of 32 tokens. Most are settled without a branch by their summaries: inside a string
// plain text is allowed, and elsewhere the first two bytes rule out all but a few.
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
        const uint edge = edge_of(automaton, cursor->state, summary.x);
        const bool leaves = action_of(edge) == action_leave;
        const uint second = edge_of(automaton, leaves ? 0 : target_of(edge), summary.y);
        doubtful |= (uint)((edge != 0) & (leaves | (summary.w < 2) | (second != 0))) << i;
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
