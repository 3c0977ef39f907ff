// Routing rows to experts. A row's route is the numbers of its `chosen` experts, best first, and
// then their weights, all as floats. Only the list of pairs is sorted by expert. Activations stay
// in the order of the rows, with a row's pairs side by side, so they can be audited like any
// others.

// An unsigned number in the order of the floats. NaN comes highest, so a row gets valid experts
// whatever its scores are, and the NaN reaches its weights.
INLINE uint score_rank(float score) {
    if (isnan(score)) return UINT_MAX;
    const uint bits = as_uint(score + 0.0f);  // The sum turns -0 into 0.
    return bits >> 31 != 0 ? ~bits : bits | 0x80000000u;
}

// Chooses the experts with the highest scores, the lower number first in a tie, and weighs them by
// the softmax of those scores times their `scales`.
INLINE void route_item(Work work, global const float* all_scores, global const float* scales,
                       global float* routes) {
    const uint experts = work.params.experts, chosen = work.params.chosen;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* scores = all_scores + r * work.params.inputs;
        global float* route = routes + r * work.params.outputs;
        uint last_rank = UINT_MAX, after_last = 0;
        float highest = 0.0f, total = 0.0f;
        for (uint j = 0; j < chosen; j++) {
            // This lane's best expert among those that come after the last one chosen. They are
            // numbered from the end, so that the larger is the better and 0 is none.
            uint own_rank = 0, own_number = 0;
            for (uint e = LANE; e < experts; e += TEAM) {
                const uint rank = score_rank(scores[e]);
                const bool is_left = rank < last_rank || (rank == last_rank && e >= after_last);
                if (is_left && (own_number == 0 || rank > own_rank))
                    own_rank = rank, own_number = experts - e;
            }
            last_rank = team_largest(work, own_rank);
            const uint best = experts - team_largest(work, own_rank == last_rank ? own_number : 0);
            after_last = best + 1;

            if (j == 0) highest = scores[best];
            const float weight = exp_scalar(scores[best] - highest);
            total += weight;
            if (LANE == 0) route[j] = (float)best, route[chosen + j] = weight * scales[best];
        }
        for (uint j = 0; LANE == 0 && j < chosen; j++)
            route[chosen + j] = divide_scalar(route[chosen + j], total);
    }
}

INLINE uint expert_of(Work work, global const float* routes, uint pair) {
    const uint chosen = work.params.chosen;
    return (uint)routes[pair / chosen * work.params.inputs + pair % chosen];
}

// Sorts the cycle's pairs by expert into `pairs`, by counting, and cuts each expert's run into
// groups that one work item can multiply. The order within an expert is left to chance, since no
// row's bits depend on its neighbours. `cursors` is scratch with a word for each expert.
INLINE void sort_pairs_item(Work work, global const float* routes, volatile global uint* cursors,
                            global uint* pairs, global struct ExpertGroup* groups) {
    const uint pair_count = work.sizes[work.params.row_domain] * work.params.chosen;
    for (uint e = LANE; e < work.params.experts; e += TEAM) cursors[e] = 0;
    team_sync();
    for (uint p = LANE; p < pair_count; p += TEAM) atomic_inc(cursors + expert_of(work, routes, p));
    team_sync();
    if (LANE == 0) {
        uint first = 0, group_count = 0;
        for (uint e = 0; e < work.params.experts; e++) {
            const uint count = cursors[e];
            cursors[e] = first;
            for (uint i = 0; i < count; i += MATMUL_ROWS) {
                groups[group_count++] =
                    (struct ExpertGroup){e, first + i, min(count - i, (uint)MATMUL_ROWS)};
            }
            first += count;
        }
        work.sizes[work.params.groups_domain] = group_count;
    }
    team_sync();
    for (uint p = LANE; p < pair_count; p += TEAM)
        pairs[atomic_inc(cursors + expert_of(work, routes, p))] = p;
}

// out[row] = scale * the weighted sum of the row's pairs, best expert first. In the mode
// `output_add` that is added to what is there.
INLINE void combine_item(Work work, global const float* routes, global const floatv* in,
                         global floatv* out) {
    const uint chosen = work.params.chosen, stride = work.params.outputs / VECTOR;
    for (uint r = work.first; r < work.first + work.count; r++) {
        global const float* weights = routes + r * work.params.second_inputs + chosen;
        FOR_VECTORS(i, work.params.outputs) {
            floatv sum = 0.0f;
            for (uint j = 0; j < chosen; j++)
                sum = fma(in[((size_t)r * chosen + j) * stride + i], (floatv)(weights[j]), sum);
            sum *= work.params.scale;
            out[r * stride + i] = work.params.mode == output_add ? out[r * stride + i] + sum : sum;
        }
    }
}
