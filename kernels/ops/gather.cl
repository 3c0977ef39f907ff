INLINE uint drafts_in(struct Span span, global const struct TaskProgress* state) {
    return min(span.draft_rows, state->drafts);
}

// The cycle's tiles so far, and what is left for splitting them.
typedef struct {
    global struct Tile *all, *split;
    uint count, split_count;
    uint spare_tiles, partials, partial_places;
} Tiling;

INLINE Tiling start_tiling(Work work, global struct Tile* tiles, global struct Tile* split_tiles) {
    const uint ranges = PAD(work.params.context, range_positions) / range_positions;
    return (Tiling){tiles, split_tiles, .spare_tiles = work.params.pieces - 1,
                    .partial_places = split_rows * ranges};
}

// Cuts `count` rows from `position` on into tiles, and splits each into up to `pieces`. If
// they are `whole`, they are a prompt in which each row sees all.
INLINE void add_tiles(Tiling* tiling, uint slot, uint first, uint count, uint position, uint pieces,
                      bool whole) {
    const uint end = position + count;
    for (uint rows; count != 0; first += rows, position += rows, count -= rows) {
        rows = min(min(count, (uint)ATTENTION_ROWS), range_positions - position % range_positions);
        const uint last = (whole ? end : position + rows) - 1, ranges = last / range_positions + 1;
        const bool has_room = tiling->partials + ranges * rows <= tiling->partial_places;
        const uint parts = has_room ? clamp(min(pieces, ranges), 1u, tiling->spare_tiles + 1) : 1;
        const int partials = parts == 1 ? -1 : (int)tiling->partials;
        for (uint i = 0; i < parts; i++) {
            tiling->all[tiling->count++] = (struct Tile){
                first, rows, ranges * i / parts, ranges * (i + 1) / parts, partials, last, slot};
        }
        if (parts == 1) continue;
        tiling->split[tiling->split_count++] =
            (struct Tile){first, rows, 0, ranges, partials, last, slot};
        tiling->spare_tiles -= parts - 1;
        tiling->partials += ranges * rows;
    }
}

// Turns the spans that the host granted into rows, now that the earlier cycles have run and each
// task's position is known. A task that has finished gets no rows, so it costs nothing from here
// on. `spans` ends with one that has no rows. `first_final_rows` is -1 for a span that got none.
INLINE void gather_item(Work work, global const struct Span* spans,
                        global const struct TaskProgress* states, global const int* tokens,
                        global struct Row* rows, global struct Tile* tiles,
                        global struct Tile* split_tiles, global struct Walk* walks,
                        global int* first_final_rows) {
    uint span_count = 0, row_count = 0;
    Tiling tiling = start_tiling(work, tiles, split_tiles);
    while (spans[span_count].rows != 0) span_count++;

    // Rows go in the order of how far they are needed, so later steps can take just a prefix.
    enum { to_logits, to_pool, to_cache };
    for (int pass = to_logits; pass <= to_cache; pass++) {
        for (uint s = 0; s < span_count; s++) {
            const struct Span span = spans[s];
            global const struct TaskProgress* state = states + span.slot;
            const bool follows_host = work.params.follows_host;
            const uint position = follows_host ? span.position : state->position;
            const bool live =
                follows_host || (!state->finish && position + span.rows <= state->length);
            if (LANE == 0 && pass == (span.pooled_rows != 0 ? to_pool : to_logits))
                first_final_rows[s] = live ? (int)row_count : -1;
            if (LANE == 0 && !live) walks[s] = (struct Walk){0};
            if (!live) continue;

            global const int* history = tokens + (size_t)span.slot * work.params.context;
            const uint plain_rows = span.rows - span.logit_rows - span.pooled_rows;
            const uint start = position + (pass == to_cache ? 0 : plain_rows);
            const uint count = pass == to_logits ? span.logit_rows + drafts_in(span, state)
                               : pass == to_pool ? span.pooled_rows
                                                 : plain_rows;
            if (LANE == 0 && pass == to_cache) {
                walks[s] = (struct Walk){follows_host ? position : state->settled,
                                         position,
                                         span.rows,
                                         drafts_in(span, state),
                                         plain_rows,
                                         row_count,
                                         first_final_rows[s]};
            }
            // Only a decoding task's rows are so few that they can leave cores idle.
            const bool decodes = pass == to_logits && span.rows == 1;
            add_tiles(&tiling, span.slot, row_count, LANE == 0 ? count : 0, start,
                      decodes ? work.params.pieces / span_count : 1,
                      work.params.mode == attention_to_all);
            for (uint i = LANE; i < count; i += TEAM) {
                const uint at = start + i;
                const int token = follows_host && at == position ? span.token : history[at];
                const int next = at + 1 < state->length ? history[at + 1] : -1;
                rows[row_count + i] =
                    (struct Row){span.slot, at, token, next, span.result + i, span.adapter};
            }
            row_count += count;
        }
        if (LANE != 0) continue;
        if (pass == to_logits) {
            work.sizes[domain_logit_rows] = row_count;
        } else {
            work.sizes[pass == to_pool ? domain_final_rows : domain_rows] = row_count;
            work.sizes[pass == to_pool ? domain_final_tiles : domain_tiles] = tiling.count;
        }
    }
    if (LANE != 0) return;
    work.sizes[domain_spans] = span_count;
    work.sizes[domain_split_tiles] = tiling.split_count;
}
