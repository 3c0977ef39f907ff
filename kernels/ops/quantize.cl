// Rounds activations to signed bytes, with a scale for each block or superblock. That sees nothing
// but its own values, so a row's bits do not depend on its batch. A row is `chosen` parts of
// `inputs` floats, each of which starts a segment.

INLINE void quantize_block(global const float16* in, uint b, global struct QuantBlocks* out) {
    const float16 low = in[2 * b], high = in[2 * b + 1];
    const Rounding rounding = rounding_for(larger_magnitudes(larger_magnitudes(0, low), high), 127);
    const int16 low_quants = round_with(rounding, low), high_quants = round_with(rounding, high);
    vstore4(as_quads(low_quants), 2 * b, out->quants);
    vstore4(as_quads(high_quants), 2 * b + 1, out->quants);
    out->scales[b] = rounding.scale;
    out->sums[b] = fold_int_sum16(low_quants + high_quants);
}

INLINE void quantize_superblock(global const float16* in, global struct QuantSuperblock* out) {
    int16 magnitudes = 0;
    for (uint i = 0; i < segment_inputs / 16; i++)
        magnitudes = larger_magnitudes(magnitudes, in[i]);
    const Rounding rounding = rounding_for(magnitudes, 127);
    out->scale = rounding.scale;
    for (uint b = 0; b < segment_blocks; b++) {
        const int16 low = round_with(rounding, in[2 * b]),
                    high = round_with(rounding, in[2 * b + 1]);
        vstore4(as_quads(low), 2 * b, out->quants);
        vstore4(as_quads(high), 2 * b + 1, out->quants);
        // Both sums fit a short, so they are made side by side in one word.
        const int both = fold_int_sum16(low + (high << 16));
        const short low_sum = (short)both, high_sum = (short)((both - low_sum) >> 16);
        out->sums_of_16[b] = as_int((short2)(low_sum, high_sum));
        ((global short*)out->sums_of_32)[b] = low_sum + high_sum;
    }
}

INLINE void quantize_item(Work work, global const float* in, global struct QuantBlocks* out) {
    const uint inputs = work.params.inputs, segments = PAD(inputs, segment_inputs) / segment_inputs;
    const uint end = (work.first + work.count) * work.params.chosen;
    for (size_t part = work.first * work.params.chosen; part < end; part++) {
        global const float16* values = (global const float16*)(in + part * inputs);
        global struct QuantBlocks* rounded = out + part * segments;
        if (work.params.mode == quantize_superblocks) {
            for (uint s = LANE; s < segments; s += TEAM)
                quantize_superblock(values + s * (segment_inputs / 16),
                                    (global void*)(rounded + s));
            continue;
        }
        for (uint b = LANE; b < inputs / block_inputs; b += TEAM) {
            const uint s = b / segment_blocks;
            quantize_block(values + s * (segment_inputs / 16), b % segment_blocks, rounded + s);
        }
    }
}
