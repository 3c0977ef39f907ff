// The steps whose state runs on from position to position. A work item walks one span's rows in
// order, with the same arithmetic for one row as for many.
//
// A slot's state takes in only rows that are certain. A draft row leaves a note, and the next cycle
// first takes in the notes of those that were accepted. So no state ever has to be undone.

INLINE uint row_of_walk(struct Walk walk, uint i) {
    return i < walk.plain_rows ? walk.first_plain_row + i
                               : walk.first_final_row + i - walk.plain_rows;
}

// Whether the state after `positions` positions goes into this snapshot.
INLINE bool is_saved(struct Save save, uint positions) {
    return positions % kv_block_tokens == 0 && positions >= save.first && positions <= save.last;
}

// Each lane sums the whole head, whose width is a multiple of 16.
INLINE float head_squares(global const float* head, uint width) {
    float16 squares = 0.0f;
    for (uint v = 0; v < width / 16; v++)
        squares = fma(vload16(v, head), vload16(v, head), squares);
    return fold_sum16(squares);
}

// The RMS norm of head `column`, by itself.
INLINE void head_norm_item(Work work, global const float* in, global const floatv* gain,
                           global float* out) {
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* head = in + r * work.params.inputs + work.column * work.head_width;
        const float scale = inverse_deviation(head_squares(head, work.head_width), work.head_width,
                                              work.params.scale);
        FOR_VECTORS(i, work.head_width) {
            vstorev(vloadv(i, head) * scale * (gain[i] + work.params.gain_offset), i,
                    out + r * work.params.outputs + work.column * work.head_width);
        }
    }
}

// A convolution's state and its notes are one ring of its last inputs for each slot. Position p is
// at (p + taps - 1) % RING_ROWS, which leaves room for the zeros before position 0.
#define RING_ROWS (max_drafts + max_taps)
#define CONVOLVE_PARTS ((convolve_item_width / VECTOR + TEAM - 1) / TEAM)

// A lane's vectors of the work item's part of a row.
#define FOR_CONVOLVED(part, i)                                                         \
    for (uint part = 0, i = work.column * (convolve_item_width / VECTOR) + LANE;       \
         i * VECTOR < min((work.column + 1) * convolve_item_width, work.params.width); \
         part++, i += TEAM)

// The input at `place`, which is a position plus taps - 1.
INLINE global const float* convolved_input(Work work, struct Walk walk, uint place,
                                           global const float* in, global const float* ring) {
    const uint first = walk.position + work.params.taps - 1;
    if (place < first) return ring + place % RING_ROWS * work.params.width;
    return in + (size_t)row_of_walk(walk, place - first) * work.params.inputs;
}

INLINE void copy_convolved(Work work, global const float* from, global float* to) {
    FOR_CONVOLVED(part, i) vstorev(vloadv(i, from), i, to);
}

INLINE void convolve_item(Work work, global const struct Span* spans,
                          global const struct Walk* walks, global const float* in,
                          global const float* weights, global float* rings, global float* snapshots,
                          global float* out) {
    const struct Walk walk = walks[work.first];
    global const struct Span* span = spans + work.first;
    if (walk.rows == 0) return;
    const uint width = work.params.width, taps = work.params.taps, kept = taps - 1;
    global float* ring = rings + (size_t)span->slot * RING_ROWS * width;
    for (uint t = 0; t < kept; t++) {
        global float* place = ring + (walk.position + t) % RING_ROWS * width;
        if (span->restore != 0) {
            copy_convolved(work, snapshots + ((size_t)(span->restore - 1) * kept + t) * width,
                           place);
        } else if (walk.position == 0) {
            FOR_CONVOLVED(part, i) vstorev((floatv)(0.0f), i, place);
        }
    }

    Floats own[CONVOLVE_PARTS][max_taps];
    FOR_CONVOLVED(part, i) {
        for (uint t = 0; t < taps; t++)
            UNROLL for (uint e = 0; e < VECTOR; e++) own[part][t].at[e] =
                weights[(i * VECTOR + e) * taps + t];
    }
    for (uint r = 0; r < walk.rows + walk.drafts; r++) {
        global const float* inputs[max_taps];
        for (uint t = 0; t < taps; t++)
            inputs[t] = convolved_input(work, walk, walk.position + r + t, in, ring);
        global float* row = out + (size_t)row_of_walk(walk, r) * work.params.outputs;
        FOR_CONVOLVED(part, i) {
            floatv sum = 0.0f;
            for (uint t = 0; t < taps; t++)
                sum = fma(own[part][t].vector, vloadv(i, inputs[t]), sum);
            vstorev(work.params.mode == convolve_with_silu ? silu_vector(sum) : sum, i, row);
        }
    }

    const uint end = walk.position + walk.rows;
    for (uint border = PAD(walk.settled + 1, kv_block_tokens); border <= end;
         border += kv_block_tokens) {
        for (uint s = 0; s < max_saves; s++) {
            for (uint t = 0; t < kept && is_saved(span->saves[s], border); t++) {
                copy_convolved(work, convolved_input(work, walk, border + t, in, ring),
                               snapshots + ((size_t)span->saves[s].snapshot * kept + t) * width);
            }
        }
    }
    for (uint place = max(end, walk.position + kept); place < end + kept + walk.drafts; place++)
        copy_convolved(work, convolved_input(work, walk, place, in, ring),
                       ring + place % RING_ROWS * width);
}

// The delta rule's state is [key_width][head_width] for each head. A lane owns some of its columns,
// which never meet. A note is the update of the values, the key, and a vector that starts with the
// decay.
#define DELTA_PARTS ((PAD(MAX_HEAD_WIDTH, 16) / VECTOR + TEAM - 1) / TEAM)
#define FOR_DELTA_COLUMNS(part, i)                           \
    UNROLL for (uint part = 0, i = LANE; part < DELTA_PARTS; \
                part++, i += TEAM) if (i * VECTOR < work.head_width)

INLINE void copy_state(Work work, global const floatv* from, global floatv* to) {
    for (uint d = 0; d < work.params.key_width; d++) {
        FOR_DELTA_COLUMNS(part, i) {
            to[d * (work.head_width / VECTOR) + i] =
                from != 0 ? from[d * (work.head_width / VECTOR) + i] : (floatv)(0.0f);
        }
    }
}

// to = from * decay + key * updates', and `read` = to' * query.
INLINE void update_state(Work work, global const floatv* from, float decay, global const float* key,
                         const floatv* updates, global const float* query, global floatv* to,
                         floatv* read) {
    FOR_DELTA_COLUMNS(part, i) read[part] = 0.0f;
    for (uint d = 0; d < work.params.key_width; d++) {
        const floatv k = key[d], q = query[d];
        FOR_DELTA_COLUMNS(part, i) {
            const uint at = d * (work.head_width / VECTOR) + i;
            const floatv state = to[at] = fma(k, updates[part], from[at] * decay);
            read[part] = fma(state, q, read[part]);
        }
    }
}

INLINE void save_state(Work work, global const struct Span* span, uint positions,
                       global const floatv* state, global floatv* snapshots) {
    const size_t vectors = work.params.key_width * (work.head_width / VECTOR);
    for (uint s = 0; s < max_saves; s++) {
        if (!is_saved(span->saves[s], positions)) continue;
        copy_state(
            work, state,
            snapshots + (span->saves[s].snapshot * work.params.heads + work.column) * vectors);
    }
}

// `trials` holds the state of a span's draft rows for the length of this step.
INLINE void delta_rule_item(Work work, global const struct Span* spans,
                            global const struct Walk* walks, global const float* qkv,
                            global const float* strengths, global const float* times,
                            global const float* rates, global const float* biases,
                            global floatv* states, global floatv* snapshots, global floatv* trials,
                            global float* out) {
    const struct Walk walk = walks[work.first];
    global const struct Span* span = spans + work.first;
    const uint heads = work.params.heads, key_heads = work.params.kv_heads, head = work.column;
    const uint key_width = work.params.key_width, note_floats = work.head_width + key_width + 16;
    const bool converted = work.params.mode == delta_converted;
    const uint key_head = converted ? head % key_heads : head / (heads / key_heads);
    const float rate = converted ? rates[head] : -exp_scalar(rates[head]);
    const size_t vectors = key_width * (work.head_width / VECTOR);
    global floatv* state =
        states + (span->slot * heads + head) * (vectors + max_drafts * note_floats / VECTOR);
    global float* notes = (global float*)(state + vectors);
    floatv updates[DELTA_PARTS], read[DELTA_PARTS];

    if (walk.rows != 0 && span->restore != 0)
        copy_state(work, snapshots + ((span->restore - 1) * heads + head) * vectors, state);
    else if (walk.rows != 0 && walk.position == 0)
        copy_state(work, 0, state);
    for (uint position = walk.settled; position < walk.position; position++) {
        global const float* note = notes + (position - walk.settled) * note_floats;
        global const float* key = note + work.head_width;
        FOR_DELTA_COLUMNS(part, i) updates[part] = vloadv(i, note);
        update_state(work, state, key[key_width], key, updates, key, state, read);
        save_state(work, span, position + 1, state, snapshots);
    }
    team_sync();  // Every lane has read the old notes.

    for (uint r = 0; r < walk.rows + walk.drafts; r++) {
        const size_t row = row_of_walk(walk, r);
        global const float* query = qkv + row * work.params.inputs + key_head * key_width;
        global const float* key = query + key_heads * key_width;
        global const float* value =
            qkv + row * work.params.inputs + 2 * key_heads * key_width + head * work.head_width;
        const float time = times[row * work.params.third_inputs + head] + biases[head];
        const float decay =
            exp_scalar(rate * (time < 20.0f ? log_scalar(1.0f + exp_scalar(time)) : time));
        const float strength =
            damp_scalar(1.0f, -strengths[row * work.params.second_inputs + head]);
        const float key_scale =
            divide_scalar(1.0f, square_root(head_squares(key, key_width) + 1e-6f));
        const float query_scale =
            divide_scalar(work.params.scale, square_root(head_squares(query, key_width) + 1e-6f));

        global floatv* next =
            r < walk.rows ? state : trials + (work.first * heads + head) * vectors;
        FOR_DELTA_COLUMNS(part, i) read[part] = 0.0f;
        for (uint d = 0; d < key_width; d++) {
            FOR_DELTA_COLUMNS(part, i) {
                read[part] =
                    fma(state[d * (work.head_width / VECTOR) + i], (floatv)(key[d]), read[part]);
            }
        }
        FOR_DELTA_COLUMNS(part, i) {
            updates[part] = fma(read[part], (floatv)(-decay * key_scale), vloadv(i, value)) *
                            (strength * key_scale);
        }
        update_state(work, state, decay, key, updates, query, next, read);
        state = next;
        FOR_DELTA_COLUMNS(part, i) {
            vstorev(read[part] * query_scale, i,
                    out + row * work.params.outputs + head * work.head_width);
        }

        if (r < walk.rows) {
            save_state(work, span, walk.position + r + 1, state, snapshots);
            continue;
        }
        global float* note = notes + (r - walk.rows) * note_floats;
        FOR_DELTA_COLUMNS(part, i) vstorev(updates[part], i, note);
        for (uint d = LANE; d <= key_width; d += TEAM)
            note[work.head_width + d] = d < key_width ? key[d] : decay;
    }
}
