// Checksums into the audit's log. A row's entries are `outputs` apart from the next row's, and a
// row that the log has no room for is left out.

typedef struct {
    uint16 low, high, non_finite;
} Tally;

// A float is not finite if all its exponent's bits are set. A word holds one float or two.
INLINE uint16 count_non_finite(uint format, uint16 words) {
    const bool is_single = format == format_f32;
    const uint exponent = is_single || format == format_bf16 ? 0x7f80u : 0x7c00u;
    const int16 upper = (words >> 16 & exponent) == exponent,
                lower = (words & exponent) == exponent;
    return as_uint16(-(is_single ? upper : upper + lower));
}

// Adds those of the words for which `wanted` is true.
INLINE void add_words(Tally* tally, uint format, uint16 words, uint16 indices, int16 wanted) {
    uint16 low = 0, high = 0;
    COILD_ADD_WORD(uint16, low, high, words, indices)
    tally->low += low & as_uint16(wanted);
    tally->high += high & as_uint16(wanted);
    if (float_bits(format) != 0)
        tally->non_finite += count_non_finite(format, words) & as_uint16(wanted);
}

INLINE void add_vectors(Tally* tally, uint format, global const uint* words, uint begin, uint end) {
    uint16 indices = begin + LANE * 16 + SIXTEEN;
    for (uint i = begin + LANE * 16; i < end; i += TEAM * 16, indices += TEAM * 16)
        add_words(tally, format, vload16(0, words + i), indices, (int16)(-1));
}

// How many of the scales of a block of weights, or of a segment of activations, are not finite.
INLINE uint non_finite_scales(uint format, global const uint* block) {
    uint count = 0;
    if (!is_quantized(format)) {
        global const float* scales = ((global const struct QuantBlocks*)block)->scales;
        for (uint b = 0; b < (format == content_quant_blocks ? segment_blocks : 1); b++)
            count += (as_uint(scales[b]) & 0x7f800000) == 0x7f800000;
    } else if (coding_of(format).scale_is_exponent) {
        for (uint c = 0; c < panel_columns; c++) count += ((global const uchar*)block)[c] == 255;
    } else {
        for (uint i = 0; i < scale_bytes(coding_of(format)) / 64; i++)
            count += fold_word_sum16(count_non_finite(format_f16, vload16(i, block)));
    }
    return count;
}

// The only floats of a quantised format are its scales. This counts the blocks that start in range.
INLINE void add_scales(Tally* tally, uint format, global const uint* words, uint begin, uint end) {
    const uint period = (is_quantized(format) ? panel_bytes(format, inputs_in_block(format))
                                              : sizeof(struct QuantBlocks)) /
                        4;
    uint count = 0;  // Apart from the tally, where each addition would wait for a whole vector.
    for (uint at = ((begin + period - 1) / period + LANE) * period; at < end; at += TEAM * period)
        count += non_finite_scales(format, words + at);
    tally->non_finite.s0 += count;
}

INLINE void write_entry(Work work, Tally tally, global struct Checksum* entry) {
    const struct Checksum sum = {team_total(work, fold_word_sum16(tally.low)),
                                 team_total(work, fold_word_sum16(tally.high)),
                                 team_total(work, fold_word_sum16(tally.non_finite))};
    if (LANE == 0) *entry = sum;
}

INLINE void audit_words(Work work, global const uint* words, uint begin, uint end,
                        global struct Checksum* entry) {
    const uint format = work.params.format, whole_end = end - (end - begin) % 16;
    Tally tally = {0, 0, 0};
    // A constant format takes the branches out of the loop.
    if (format == format_f32)
        add_vectors(&tally, format_f32, words, begin, whole_end);
    else if (float_bits(format) == 0)
        add_vectors(&tally, content_integers, words, begin, whole_end);
    else
        add_vectors(&tally, format, words, begin, whole_end);
    for (uint i = whole_end + LANE; i < end; i += TEAM)
        add_words(&tally, format, (uint16)(words[i]), (uint16)(i), SIXTEEN == 0);
    if (float_bits(format) == 0 && format != content_integers)
        add_scales(&tally, format, words, begin, end);
    write_entry(work, tally, entry);
}

// One entry for each row of `inputs` words.
INLINE void audit_rows_item(Work work, global const uint* words, global struct Checksum* log) {
    for (uint r = work.first; r < min(work.first + work.count, work.params.log_rows); r++) {
        audit_words(work, words + (size_t)r * work.params.inputs, 0, work.params.inputs,
                    log + work.params.entry + r * work.params.outputs);
    }
}

// One entry for each of `columns` parts of a tensor of `inputs` words.
INLINE void audit_tensor_item(Work work, global const uint* words, global struct Checksum* log) {
    const uint part = PAD(work.params.inputs / work.params.columns + 1, 16);
    const uint begin = min(work.column * part, work.params.inputs);
    audit_words(work, words, begin, begin + min(part, work.params.inputs - begin),
                log + work.params.entry + work.column);
}

// One entry for each row, over keys and values of its task. They are numbered by position, so it
// does not matter which blocks hold them.
INLINE void audit_cache_item(Work work, global const struct Row* rows, global const uint* tables,
                             global const KvElement* cache, global struct Checksum* log) {
    if (work.first >= work.params.log_rows) return;
    const struct Row row = rows[work.first];
    const uint first =
        work.params.mode == cover_all ? window_start(work, row.position) : row.position;
    Tally tally = {0, 0, 0};
    for (uint part = first / kv_block_tokens * work.params.kv_heads;
         part < (row.position / kv_block_tokens + 1) * work.params.kv_heads; part++) {
        const uint start = part / work.params.kv_heads * kv_block_tokens;
        global const KvElement* block =
            cache + kv_offset(work, tables, row.slot, part % work.params.kv_heads, start);
        for (uint i = LANE * 16; i < 2 * kv_values(work); i += TEAM * 16) {
            const uint16 positions =
                start + (i < kv_values(work) ? SIXTEEN
                                             : (uint16)((i - kv_values(work)) / head_stride(work)));
            add_words(&tally, format_f32, as_uint16(read_block_vector(work, block, i)),
                      part * 2 * kv_values(work) + i + SIXTEEN,
                      (positions >= first) & (positions <= row.position));
        }
    }
    write_entry(work, tally, log + work.params.entry + work.first * work.params.outputs);
}
