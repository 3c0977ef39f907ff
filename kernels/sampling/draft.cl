// Drafts a task's next tokens by prompt lookup: it finds an earlier occurrence of the task's last
// tokens, in the prompt or the output, and copies what followed there. The draft tokens are stored
// after the task's known tokens, and the next cycle gives them rows. They affect how many tokens
// that cycle produces, but never which.

#define LONGEST_MATCH 16

// How many of the tokens just before `end` equal the last of the `length` known tokens.
INLINE uint match_length(global const int* tokens, uint end, uint length) {
    uint count = 0;
    while (count < min(end, (uint)LONGEST_MATCH) &&
           tokens[end - 1 - count] == tokens[length - 1 - count])
        count++;
    return count;
}

// A rejected draft token wastes a row, so a longer match and a better record earn more of them. The
// count grows steeply, because the second row of a cycle costs more than each one after it.
INLINE uint draft_count(uint match, int trust) {
    return match == 0 ? 0 : clamp(2 * ((int)match + trust) - 1, 0, (int)max_drafts);
}

INLINE void draft_item(Work work, global const struct Span* spans,
                       global const struct OptionsPage* all_options,
                       global struct TaskProgress* states, global int* all_tokens) {
    const struct Span span = spans[work.first];
    global struct TaskProgress* state = states + span.slot;
    global int* tokens = all_tokens + (size_t)span.slot * work.params.context;
    const uint length = state->length;
    const bool wanted = span.draft_rows != 0 && !state->finish;

    // The longest match wins, and the latest one breaks a tie.
    uint own_match = 0, own_source = 0;
    for (uint end = 1 + LANE; end < (wanted ? length : 0); end += TEAM) {
        const uint match = match_length(tokens, end, length);
        if (match >= own_match) own_match = match, own_source = end;
    }
    const uint match = team_largest(work, own_match);
    const uint source = team_largest(work, own_match == match ? own_source : 0);
    if (LANE != 0 || !wanted) return;

    const uint room = sub_sat(all_options[span.slot].max_length, length + 1);
    state->drafts = min(draft_count(match, state->trust), room);
    for (uint i = 0; i < state->drafts; i++) tokens[length + i] = tokens[source + i];
}
