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

// Turns head `column` of each row in place, after an RMS norm if the mode says so. Without one, the
// gains are ones. The first `heads` heads, the queries, have the first gain; the rest are keys.
INLINE void rotate_item(Work work, global const float* turns, global const float* query_gain,
                        global const float* key_gain, global float* rows) {
    const uint pairs = work.params.turned / 2;
    const float offset = work.params.gain_offset;
    global const float* restrict gain = work.column < work.params.heads ? query_gain : key_gain;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* restrict turn = turns + r * work.params.inputs;
        global float* restrict head =
            rows + r * work.params.outputs + work.column * work.head_width;
        float scale = 1.0f;
        if (work.params.mode == rotate_after_norm) {
            // A head is so short that every lane sums all of it.
            Head copy;
            load_head(work, head, 1.0f, &copy);
            team_sync();
            float16 squares = 0.0f;
            FOR_HEAD_VECTORS(v) squares = fma(copy.vectors[v], copy.vectors[v], squares);
            const float total = fold_sum16(squares);
            scale = 1.0f / sqrt(total / work.head_width + work.params.scale);
        }
        for (uint i = LANE; i < pairs; i += TEAM) {
            const float x = head[i] * scale * (gain[i] + offset);
            const float y = head[pairs + i] * scale * (gain[pairs + i] + offset);
            head[i] = fma(x, turn[i], -y * turn[pairs + i]);
            head[pairs + i] = fma(y, turn[i], x * turn[pairs + i]);
        }
        for (uint i = work.params.turned + LANE; i < work.head_width; i += TEAM)
            head[i] = head[i] * scale * (gain[i] + offset);
    }
}
