// out[row, head] = softmax(scale * query . keys[0..position]) * values, one work-group per row and
// head. Keys are walked in strides of TEAM from position 0, a lane to each key. For the values, 16
// neighbouring lanes take neighbouring dimensions, and each such slice takes one block of the
// stride.

#define HEAD_PARTS (HEAD_STRIDE / 16)

STEP attention_item(Work work, global const struct Batch* batch, global const struct Row* rows,
                    global const struct Tile* tiles, global const uint* tables,
                    global const float* qkv, global const KvElement* cache, global float* out) {
    const uint r = tiles[work.first].first;
    const struct Row row = rows[r];
    const uint kv_head = work.column / (HEADS / KV_HEADS);
    const uint place = LANE % kv_block_tokens;
    local float* weights = work.shared + 2 * TEAM;  // What lies before is for the team's folds.
    local float* query = work.shared + 3 * TEAM;

    for (uint d = LANE; d < HEAD_WIDTH; d += TEAM)
        query[d] = qkv[r * work.shape.inputs + work.column * HEAD_WIDTH + d] * work.shape.scale;
    barrier(CLK_LOCAL_MEM_FENCE);

    float highest = -INFINITY, total = 0.0f, sums[HEAD_PARTS];
    UNROLL for (uint part = 0; part < HEAD_PARTS; part++) sums[part] = 0.0f;
    for (uint start = 0; start <= row.position; start += TEAM) {
        const uint key = start + LANE;
        global const KvElement* block =
            cache + kv_offset(work, tables, row.slot, kv_head, min(key - place, row.position));
        float score = -INFINITY;
        if (key <= row.position) {
            score = 0.0f;
            for (uint d = 0; d < HEAD_WIDTH; d++)
                score = fma(query[d], read_kv(block + d * kv_block_tokens + place), score);
        }
        const float new_highest = team_max(work, LARGER(score, highest));
        const float decay = exp_scalar(highest - new_highest);
        const float weight = exp_scalar(score - new_highest);
        highest = new_highest;
        total = fma(total, decay, weight);
        weights[LANE] = weight;
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (uint part = 0; part < HEAD_PARTS; part++) sums[part] *= decay;
        for (uint i = 0; i < kv_block_tokens && key - place + i <= row.position; i++) {
            global const KvElement* values = block + KV_VALUES + i * HEAD_STRIDE + place;
            UNROLL for (uint part = 0; part < HEAD_PARTS; part++) {
                sums[part] =
                    fma(weights[LANE - place + i], read_kv(values + part * 16), sums[part]);
            }
        }
    }

    const float scale = 1.0f / team_sum(work, total);
    for (uint part = 0; part < HEAD_PARTS; part++) {
        weights[LANE] = sums[part];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE < 16 && part * 16 + LANE < HEAD_WIDTH) {
            float sum = 0.0f;
            for (uint i = LANE; i < TEAM; i += 16) sum += weights[i];
            out[r * work.shape.outputs + work.column * HEAD_WIDTH + part * 16 + LANE] = sum * scale;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
