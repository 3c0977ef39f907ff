// A draft model proposes a task's next tokens, one in each of a few passes at the end of a cycle.
// Its plan starts with `gather_drafts` and ends with `propose`. Nothing here can change a result:
// `select` accepts a draft token only if it is the one that it has chosen itself.
//
// The draft model keeps its keys and values under the task's own block numbers. It computes them
// only when drafts are wanted, so it costs nothing under load, and may have to catch up afterwards.
// A block that it has filled gets a stamp, a hash of all the tokens up to there. By that, a task
// which took the block from the prefix cache knows that the work is done.

// A task stops drafting at this debt, and is forgiven a little in each cycle. So a draft model that
// is of no use costs that share of the time.
#define MOST_DEBT 4.0f
#define FORGIVEN_DEBT 0.015f

// Prompt lookup is free, so it goes first where it is sure enough to offer this many tokens.
#define TRUSTED_LOOKUP 9

// `select` calls this at the end of each cycle.
INLINE void settle_draft_model(struct TaskProgress* state, uint accepted) {
    struct DraftProgress* draft = &state->draft;
    draft->position = min(draft->position, state->length - 1);
    draft->debt = max(draft->debt - FORGIVEN_DEBT - (draft->proposed ? accepted : 0), -MOST_DEBT);
    draft->stage = drafting_undecided;
    draft->proposed = 0;
}

// Stamps the blocks that the task has filled, and skips those that another has.
INLINE void follow_stamps(global struct TaskProgress* state, global const int* tokens,
                          global const uint* table, global uint* stamps) {
    global struct DraftProgress* draft = &state->draft;
    for (uint end; (end = (draft->blocks + 1) * kv_block_tokens) < state->length; draft->blocks++) {
        uint stamp = draft->stamp;
        for (uint i = end - kv_block_tokens; i < end; i++)
            stamp = rotate((stamp ^ (uint)tokens[i]) * 0x9e3779b1u, 15u) + 1;
        if (draft->position < end && stamps[table[draft->blocks]] != stamp) return;
        draft->position = max(draft->position, end);
        stamps[table[draft->blocks]] = draft->stamp = stamp;
    }
}

// Decides what the draft model does for a task in this cycle. A pass has `room` rows for it.
INLINE uint choose_stage(Work work, struct Span span, global struct TaskProgress* state, uint room,
                         global const int* tokens, global const uint* table, global uint* stamps) {
    if (span.draft_rows == 0 || state->finish || state->position + 1 != state->length ||
        state->length + max_drafts > work.params.max_length || state->drafts >= TRUSTED_LOOKUP ||
        state->draft.debt >= MOST_DEBT)
        return drafting_rests;
    follow_stamps(state, tokens, table, stamps);
    if (state->length - state->draft.position > room) return drafting_catches_up;
    state->drafts = 0;
    state->draft.chance = 1.0f;
    return drafting_proposes;
}

// Makes the rows of one pass: for each task, those that the draft model has not seen. Only the
// first pass of a cycle can have more than one for a task.
INLINE void gather_drafts_item(Work work, global const struct Span* spans,
                               global const uint* tables, global const int* all_tokens,
                               global struct TaskProgress* states, global uint* stamps,
                               global struct Row* rows, global struct Tile* tiles,
                               global struct Tile* split_tiles) {
    if (LANE != 0) return;
    uint span_count = 0, row_count = 0;
    while (spans[span_count].rows != 0) span_count++;
    Tiling tiling = start_tiling(work, tiles, split_tiles);
    const uint table_blocks = PAD(work.params.context, kv_block_tokens) / kv_block_tokens;

    for (int with_logits = 1; with_logits >= 0; with_logits--) {
        for (uint s = 0; s < span_count; s++) {
            const uint slot = spans[s].slot, room = work.params.max_rows / span_count;
            global struct TaskProgress* state = states + slot;
            global struct DraftProgress* draft = &state->draft;
            global const int* tokens = all_tokens + (size_t)slot * work.params.context;
            global const uint* table = tables + (slot * slot_tables + table_full) * table_blocks;
            if (draft->stage == drafting_undecided)
                draft->stage = choose_stage(work, spans[s], state, room, tokens, table, stamps);
            const bool proposes = draft->stage == drafting_proposes;
            if (draft->stage == drafting_rests || (with_logits && !proposes)) continue;

            const uint last = state->length + state->drafts - 1;
            const uint start = with_logits ? last : draft->position;
            const uint end = with_logits ? last + 1 : proposes ? last : start + room;
            add_tiles(&tiling, slot, row_count, end - start, start,
                      with_logits ? work.params.pieces / span_count : 1, false);
            for (uint position = start; position < end; position++) {
                // The draft model may lack the last few tokens of the vocabulary.
                const int token = min(tokens[position], (int)work.params.width - 1);
                rows[row_count++] = (struct Row){slot, position, token, -1, s};
                stamps[table[position / kv_block_tokens]] = 0;
            }
            if (with_logits) continue;
            draft->position = proposes ? last + 1 : end;
            if (!proposes) draft->stage = drafting_rests;
        }
        if (!with_logits) break;
        work.sizes[domain_logit_rows] = work.sizes[domain_final_rows] = row_count;
        work.sizes[domain_final_tiles] = tiling.count;
    }
    work.sizes[domain_rows] = row_count;
    work.sizes[domain_tiles] = tiling.count;
    work.sizes[domain_split_tiles] = tiling.split_count;
}

// The sum of e^((score - highest) * factor). It is NaN if a score is.
INLINE float total_weight(Work work, global const float* scores, float highest, float factor) {
    floatv sum = 0.0f;
    FOR_VECTORS(i, TOKENS) {
        const floatv x = load_within((global const floatv*)scores, i, TOKENS, -INFINITY);
        sum += exp_vector((x - highest) * factor);
    }
    return team_sum(work, add_segments(work, 0.0f, sum, TEAM_INPUTS));
}

// Chooses a draft token as `select` will choose the real one: with the task's options and its
// random numbers, so that the two agree at any temperature if the models do. A token is kept, and
// another pass is made, only while the chance of acceptance outweighs the cost.
INLINE void propose_item(Work work, global const struct Span* spans, global const struct Row* rows,
                         global const struct OptionsPage* all_options,
                         global const floatv* all_logits, global const uint* masks,
                         global float* scratch, global struct TaskProgress* states,
                         global int* all_tokens) {
    const struct Row row = rows[work.first];
    global const struct OptionsPage* options = all_options + row.slot;
    global int* tokens = all_tokens + (size_t)row.slot * work.params.context;
    const History history = {tokens, row.position + 1, options->prompt_length};
    global float* scores = scratch + (size_t)work.first * 3 * LOGIT_STRIDE;
    global float *adjusted = scores + LOGIT_STRIDE, *weights = adjusted + LOGIT_STRIDE;

    global const floatv* logits = all_logits + (size_t)work.first * work.params.inputs / VECTOR;
    FOR_VECTORS(i, TOKENS) {
        const bool exists = i * VECTOR < work.params.width;
        ((global floatv*)scores)[i] =
            exists ? load_within(logits, i, work.params.width, -INFINITY) : (floatv)(-INFINITY);
    }
    team_sync();
    if (needs_adjusting(options, history)) {
        adjust(options, history, scores, masks + work.first * MASK_WORDS, adjusted,
               (volatile global uint*)weights);
        scores = adjusted;
    }
    const Ranked best = next_ranked(work, scores, BEFORE_ALL);
    const bool greedy = options->inverse_temperature == 0.0f;
    const float factor = greedy ? 1.0f : options->inverse_temperature;
    const float total = total_weight(work, scores, best.score, factor);
    const bool usable = total >= 1.0f;
    const int token = greedy || !usable
                          ? best.token
                          : sample(work, options, history.length, scores, best.score, weights);
    team_sync();
    if (LANE != 0) return;

    global struct TaskProgress* state = states + row.slot;
    global struct DraftProgress* draft = &state->draft;
    const float probability =
        usable ? divide_scalar(exp_scalar((scores[token] - best.score) * factor), total) : 0;
    // Of the tokens that a small model gives a probability of p, about these shares are accepted.
    draft->chance *= !usable  ? 0.0f
                     : greedy ? 0.25f + 0.73f * probability
                              : 0.1f + 0.85f * probability;
    draft->debt += work.params.pass_cost;
    draft->stage = drafting_rests;
    const uint most =
        min(spans[row.result].draft_rows, sub_sat(options->max_length, state->length + 1));
    // The first few rows hide behind the wait for memory, so each costs more than the one before.
    const float row_cost = work.params.row_cost * (state->drafts + 1);
    if (state->drafts == most || draft->chance < row_cost) return;

    tokens[history.length] = token;
    draft->proposed = 1;
    draft->debt += row_cost;
    const float usual_acceptance = 0.7f, next_cost = row_cost + work.params.row_cost;
    if (++state->drafts < most &&
        draft->chance * usual_acceptance > work.params.pass_cost + next_cost)
        draft->stage = drafting_proposes;
}
