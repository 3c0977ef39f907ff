INLINE uint drafts_in(struct Span span, global const struct TaskProgress* state) {
    return min(span.draft_rows, state->drafts);
}

// Turns the spans that the host granted into rows, now that the earlier cycles have run and each
// task's position is known. A task that has finished gets no rows, so it costs nothing from here
// on. `spans` ends with one that has no rows. `first_final_rows` is -1 for a span that got none.
INLINE void gather_item(Work work, global const struct Span* spans,
                        global const struct TaskProgress* states, global const int* tokens,
                        global struct Row* rows, global struct Tile* tiles,
                        global int* first_final_rows) {
    if (LANE != 0) return;
    uint span_count = 0, row_count = 0, tile_count = 0;
    while (spans[span_count].rows != 0) span_count++;

    // Rows go in the order of how far they are needed, so later steps can take just a prefix.
    enum { to_logits, to_pool, to_cache };
    for (int pass = to_logits; pass <= to_cache; pass++) {
        for (uint s = 0; s < span_count; s++) {
            const struct Span span = spans[s];
            global const struct TaskProgress* state = states + span.slot;
            const bool live = !state->finish && state->position + span.rows <= state->length;
            if (pass == (span.pooled_rows != 0 ? to_pool : to_logits))
                first_final_rows[s] = live ? (int)row_count : -1;
            if (!live) continue;

            global const int* history = tokens + (size_t)span.slot * CONTEXT;
            const uint plain_rows = span.rows - span.logit_rows - span.pooled_rows;
            const uint start = state->position + (pass == to_cache ? 0 : plain_rows);
            const uint count = pass == to_logits ? span.logit_rows + drafts_in(span, state)
                               : pass == to_pool ? span.pooled_rows
                                                 : plain_rows;
            for (uint i = 0; i < count; i += ATTENTION_ROWS)
                tiles[tile_count++] =
                    (struct Tile){row_count + i, min(count - i, (uint)ATTENTION_ROWS)};
            for (uint i = 0; i < count; i++) {
                const uint position = start + i;
                const int next = position + 1 < state->length ? history[position + 1] : -1;
                rows[row_count++] =
                    (struct Row){span.slot, position, history[position], next, span.result + i};
            }
        }
        if (pass == to_logits) {
            work.sizes[domain_logit_rows] = row_count;
        } else {
            work.sizes[pass == to_pool ? domain_final_rows : domain_rows] = row_count;
            work.sizes[pass == to_pool ? domain_final_tiles : domain_tiles] = tile_count;
        }
    }
    work.sizes[domain_spans] = span_count;
}
