// The softmax of a few rows on a GPU, in three launches. The first two have a work item for each
// part of the vocabulary, and the last adds up what they leave, in the order of softmax.cl.

#define LOGIT_PARTS (PAD(VOCABULARY, logit_item_tokens) / logit_item_tokens)
#define LOGIT_SEGMENTS (PAD(VOCABULARY, segment_inputs) / segment_inputs)

INLINE uint part_end(Work work) {
    return min((work.column + 1) * logit_item_tokens, (uint)VOCABULARY);
}

INLINE void logit_peaks_item(Work work, global const float* all_logits, global struct Peak* peaks) {
    const struct Peak peak = peak_of(work, all_logits + (size_t)work.first * LOGIT_STRIDE,
                                     work.column * logit_item_tokens, part_end(work));
    if (LANE == 0) peaks[work.first * LOGIT_PARTS + work.column] = peak;
}

INLINE struct Peak row_peak(Work work, global const struct Peak* peaks) {
    struct Peak all = {-INFINITY, 0, -INFINITY};
    UNROLL_ON_GPU for (uint part = 0; part < LOGIT_PARTS; part++) {
        const struct Peak peak = peaks[work.first * LOGIT_PARTS + part];
        if (peak.score > all.score) all.score = peak.score, all.token = peak.token;
        all.highest = LARGER(peak.highest, all.highest);
    }
    return all;
}

// `chains` has the 16 chains of weights and then those of moments, for each row and segment.
INLINE void logit_sums_item(Work work, global const float* all_logits,
                            global const struct Peak* peaks, global floatv* chains) {
    const float highest = row_peak(work, peaks).highest;
    for (uint first = work.column * logit_item_tokens; first < part_end(work);
         first += TEAM_INPUTS) {
        const Masses sums = segment_masses(all_logits + (size_t)work.first * LOGIT_STRIDE, first,
                                           part_end(work), highest);
        const uint segment = first / segment_inputs + LANE / CHAIN_LANES;
        if (segment * segment_inputs >= part_end(work)) continue;
        global floatv* own =
            chains + (work.first * LOGIT_SEGMENTS + segment) * 2 * CHAIN_LANES + LANE % CHAIN_LANES;
        own[0] = sums.weights;
        own[CHAIN_LANES] = sums.moments;
    }
}

INLINE void finish_softmax_item(Work work, global const struct Row* rows,
                                global const struct OptionsPage* all_options,
                                global const float* all_logits, global const struct Peak* peaks,
                                global const float* chains, global struct Normalizer* normalizers,
                                global struct TokenResult* results) {
    const struct Peak peak = row_peak(work, peaks);
    float total = 0.0f;
    _Pragma("unroll 64") for (uint segment = 0; segment < LOGIT_SEGMENTS; segment++) total +=
        chains[(work.first * LOGIT_SEGMENTS + segment) * 32 + LANE % 32];
    work.shared[LANE] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    local const floatv* vectors = (local const floatv*)work.shared + LANE % CHAIN_LANES;
    write_softmax(work, rows, all_options, all_logits + (size_t)work.first * LOGIT_STRIDE, peak,
                  (Masses){vectors[0], vectors[CHAIN_LANES]}, normalizers, results);
}
