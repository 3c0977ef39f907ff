// Rotary positions. Elements i and i + turned / 2 of a head are a point in a plane, which is
// turned by the row's position times frequency i.

// turns[row] = the cosines of the row's angles, then their sines, all times `scale`.
INLINE void angles_item(Work work, global const struct Row* rows, global const float* frequencies,
                        global float* turns) {
    const uint pairs = work.params.width / 2;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global float* turn = turns + r * work.params.outputs;
        for (uint i = LANE; i < pairs; i += TEAM) {
            const float2 point =
                cos_and_sin((float)rows[r].position * frequencies[i]) * work.params.scale;
            turn[i] = point.x;
            turn[pairs + i] = point.y;
        }
    }
}

// A team turns several heads at once, with this many lanes for each.
#define HEAD_LANES SMALLER(TEAM, 32)
#define HEADS_AT_ONCE (TEAM / HEAD_LANES)

// Turns a head in place, after an RMS norm if the mode says so. Without one, the gains are ones.
// Lanes without a head must make the call too, for its barrier.
INLINE void rotate_head(Work work, global const float* turn, global const float* gain,
                        global float* head, bool exists) {
    float scale = 1.0f;
    if (work.params.mode == rotate_after_norm && exists) {
        // A head is so short that every lane sums all of it.
        Head copy;
        load_head(work, head, 1.0f, &copy);
        float16 squares = 0.0f;
        FOR_HEAD_VECTORS(v) squares = fma(copy.vectors[v], copy.vectors[v], squares);
        scale = inverse_deviation(fold_sum16(squares), work.head_width, work.params.scale);
    }
    team_sync();
    const uint pairs = work.params.turned / 2, lane = exists ? LANE % HEAD_LANES : work.head_width;
    const float offset = work.params.gain_offset;
    for (uint i = lane; i < pairs; i += HEAD_LANES) {
        const float x = head[i] * scale * (gain[i] + offset);
        const float y = head[pairs + i] * scale * (gain[pairs + i] + offset);
        head[i] = fma(x, turn[i], -y * turn[pairs + i]);
        head[pairs + i] = fma(y, turn[i], x * turn[pairs + i]);
    }
    for (uint i = work.params.turned + lane; i < work.head_width; i += HEAD_LANES)
        head[i] = head[i] * scale * (gain[i] + offset);
}

// Turns the `column`th HEADS_AT_ONCE heads of each row. The first `heads` heads, the queries, have
// the first gain; the rest are keys.
INLINE void rotate_item(Work work, global const float* turns, global const float* query_gain,
                        global const float* key_gain, global float* rows) {
    const uint head = work.column * HEADS_AT_ONCE + LANE / HEAD_LANES;
    for (uint r = work.first; r < work.first + work.count; r++) {
        rotate_head(work, turns + r * work.params.inputs,
                    head < work.params.heads ? query_gain : key_gain,
                    rows + r * work.params.outputs + head * work.head_width,
                    TEAM == 1 || head * work.head_width < work.params.width);
    }
}
