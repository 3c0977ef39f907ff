// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work-group per row and
// head. Keys are walked in strides of TEAM from position 0, a lane to each key. For the values, 16
// neighbouring lanes take neighbouring dimensions, and each such slice takes one block of the
// stride.

#define MAX_HEAD_PARTS (MAX_HEAD_STRIDE / 16)
#define FOR_HEAD_PARTS(part) \
    UNROLL for (uint part = 0; part < MAX_HEAD_PARTS; part++) if (part * 16 < work.head_width)

INLINE void attention_item(Work work, global const struct Row* rows,
                           global const struct Tile* tiles, global const uint* tables,
                           global const float* queries, global const KvElement* cache,
                           global float* out) {
    const uint r = tiles[work.first].first;
    const struct Row row = rows[r];
    const uint kv_head = work.column / (work.params.heads / work.params.kv_heads);
    const uint place = LANE % kv_block_tokens;
    local float* weights = work.shared + 2 * TEAM;  // What lies before is for the team's folds.
    local float* query = work.shared + 3 * TEAM;

    for (uint d = LANE; d < work.head_width; d += TEAM)
        query[d] =
            queries[r * work.params.inputs + work.column * work.head_width + d] * work.params.scale;
    barrier(CLK_LOCAL_MEM_FENCE);

    float highest = -INFINITY, total = 0.0f, sums[MAX_HEAD_PARTS];
    FOR_HEAD_PARTS(part) sums[part] = 0.0f;
    for (uint start = 0; start <= row.position; start += TEAM) {
        const uint key = start + LANE;
        global const KvElement* block =
            cache + kv_offset(work, tables, row.slot, kv_head, min(key - place, row.position));
        float score = -INFINITY;
        if (key <= row.position) {
            score = 0.0f;
            for (uint d = 0; d < work.head_width; d++)
                score = fma(query[d], read_kv(block + d * kv_block_tokens + place), score);
        }
        const float new_highest = team_max(work, LARGER(score, highest));
        const float decay = exp_scalar(highest - new_highest);
        const float weight = exp_scalar(score - new_highest);
        highest = new_highest;
        total = fma(total, decay, weight);
        weights[LANE] = weight;
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_HEAD_PARTS(part) sums[part] *= decay;
        for (uint i = 0; i < kv_block_tokens && key - place + i <= row.position; i++) {
            global const KvElement* values =
                block + kv_values(work) + i * head_stride(work) + place;
            FOR_HEAD_PARTS(part) {
                sums[part] =
                    fma(weights[LANE - place + i], read_kv(values + part * 16), sums[part]);
            }
        }
    }

    const float scale = 1.0f / team_sum(work, total);
    for (uint part = 0; part * 16 < work.head_width; part++) {
        weights[LANE] = sums[part];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE < 16 && part * 16 + LANE < work.head_width) {
            float sum = 0.0f;
            for (uint i = LANE; i < TEAM; i += 16) sum += weights[i];
            out[r * work.params.outputs + work.column * work.head_width + part * 16 + LANE] =
                sum * scale;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
