// Rotary positions. Elements i and i + HALF_HEAD of a head are a point in a plane, which is turned
// by the row's position times frequency i.

#define HALF_HEAD (HEAD_WIDTH / 2)

// turns[row] = the cosines of the row's angles, then their sines. Every layer uses the same.
STEP angles_item(Work work, global const struct Batch* batch, global const struct Row* rows,
                 global const float* frequencies, global float* turns) {
    for (uint r = work.first; r < work.first + work.count; r++) {
        global float* turn = turns + r * work.shape.outputs;
        for (uint i = LANE; i < HALF_HEAD; i += TEAM) {
            const float angle = (float)rows[r].position * frequencies[i];
            turn[i] = cos(angle);
            turn[HALF_HEAD + i] = sin(angle);
        }
    }
}

// Turns head `column` of qkv[rows, queries | keys | values] in place, after an RMS norm if the mode
// says so. Without one, the gains are ones.
STEP rotate_item(Work work, global const struct Batch* batch, global const float* turns,
                 global const float* query_gain, global const float* key_gain, global float* qkv) {
    global const float* restrict gain = work.column < HEADS ? query_gain : key_gain;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* restrict turn = turns + r * work.shape.inputs;
        global float* restrict head = qkv + r * work.shape.outputs + work.column * HEAD_WIDTH;
        float scale = 1.0f;
        if (work.shape.mode == rotate_after_norm) {
            float2 squares = 0.0f;
            for (uint i = LANE; i < HALF_HEAD; i += TEAM) {
                const float2 point = (float2)(head[i], head[HALF_HEAD + i]);
                squares = fma(point, point, squares);
            }
            const float total = team_sum(work, squares.x + squares.y);
            scale = 1.0f / sqrt(total / HEAD_WIDTH + work.shape.scale);
        }
        for (uint i = LANE; i < HALF_HEAD; i += TEAM) {
            const float x = head[i] * scale * gain[i];
            const float y = head[HALF_HEAD + i] * scale * gain[HALF_HEAD + i];
            head[i] = fma(x, turn[i], -y * turn[HALF_HEAD + i]);
            head[HALF_HEAD + i] = fma(y, turn[i], x * turn[HALF_HEAD + i]);
        }
    }
}
