// Stepping a task's automaton. model/constraint/automaton.h describes its table.

typedef global const ushort* Automaton;

INLINE Automaton automaton_of(global const ushort* automata, uint slot) {
    return automata + (size_t)slot * max_automaton_words;
}

INLINE global const ushort* row_of(Automaton automaton, uint state) {
    return automaton + automaton_header_words + state * automaton_row_words;
}

INLINE uint edge_of(Automaton automaton, uint state, uint byte) {
    global const ushort* row = row_of(automaton, state);
    const uint at =
        (row[column_edges_low] | (uint)row[column_edges_high] << 16) + 2 * automaton[byte];
    // A cycle behind a fault may see a stale table.
    global const ushort* exception = automaton + min(at, max_automaton_words - 2u);
    return exception[0] == state ? exception[1] : row[column_usual_edge];
}

INLINE uint action_of(uint edge) {
    return edge >> edge_target_bits;
}

INLINE uint target_of(uint edge) {
    return edge & ((1 << edge_target_bits) - 1);
}

INLINE uint state_after_call(Automaton automaton, uint caller, uint outcome) {
    global const ushort* row = row_of(automaton, caller);
    uint at = row[column_returns_low] | (uint)row[column_returns_high] << 16;
    while (at + 3 < max_automaton_words && automaton[at] != outcome) at += 2;
    return automaton[at + 1];
}

// Runs the automaton over a token's bytes, starting at `from` and ending in `to`, and returns
// whether all of them are allowed. `to` may be `from`. If it is not, its stack gets only the
// entries that the token pushes, so trying a token copies no stack.
INLINE bool try_token(Automaton automaton, global const struct TokenBytes* token_bytes, int token,
                      const struct Cursor* from, struct Cursor* to) {
    global const uchar* text = (global const uchar*)(token_bytes + TOKENS + 1);
    const uint start = token_bytes[token].start, end = token_bytes[token + 1].start;
    uint state = from->state, depth = from->depth, untouched = depth;
    for (uint i = start; i < end; i++) {
        const uint edge = edge_of(automaton, state, text[i]), action = action_of(edge);
        if (action == action_refuse) return false;
        // A valid table never overflows the stack, but a cycle behind a fault may see a stale one.
        if (action == action_call && depth < max_automaton_depth) to->stack[depth++] = state;
        state = target_of(edge);
        if (action == action_leave && depth != 0) {
            depth--;
            const uint caller = depth < untouched ? from->stack[depth] : to->stack[depth];
            untouched = min(untouched, depth);
            state = state_after_call(automaton, caller, state);
        }
    }
    to->state = state;
    to->depth = depth;
    return start != end;
}

// Only the states within a thought take the overrun byte, and then allow nothing but its end.
INLINE void mind_budget(Automaton automaton, uint budget, struct Cursor* cursor) {
    if (cursor->tokens < budget) return;
    const uint edge = edge_of(automaton, cursor->state, automaton_overrun_byte);
    if (edge != 0) cursor->state = target_of(edge);
}

// Advances a cursor to the end of the output, and returns false at a token that is not allowed. For
// a draft row the cursor is behind by the draft tokens up to that row, and after a preemption it is
// behind by the whole output.
INLINE bool catch_up(Automaton automaton, global const struct TokenBytes* token_bytes,
                     History history, uint budget, struct Cursor* cursor) {
    for (;; cursor->tokens++) {
        mind_budget(automaton, budget, cursor);
        if (history.prompt_length + cursor->tokens >= history.length) return true;
        const int token = history.tokens[history.prompt_length + cursor->tokens];
        if (token >= TOKENS || !try_token(automaton, token_bytes, token, cursor, cursor))
            return false;
    }
}
