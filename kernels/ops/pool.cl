// Adds a span's final hidden states to its slot's embedding, position by position so that chunks
// change no bit, and finishes it at the prompt's end. `scales` undoes the output head's balancing.
INLINE void pool_item(Work work, global const struct Span* spans,
                      global const int* first_final_rows, global const struct Row* rows,
                      global const struct OptionsPage* all_options, global const floatv* hidden,
                      global const floatv* scales, global floatv* embeddings) {
    const struct Span span = spans[work.first];
    const int first = first_final_rows[work.first];
    if (span.pooled_rows == 0 || first < 0) return;
    global const struct OptionsPage* options = all_options + span.slot;
    const uint stride = work.params.inputs / VECTOR, position = rows[first].position;
    const uint count = options->pooling == pooling_mean ? options->prompt_length : 1;
    const uint from = options->pooling == pooling_last ? options->prompt_length - 1 : 0;
    const uint end = min(position + span.pooled_rows, from + count);
    global floatv* embedding = embeddings + span.slot * stride;

    FOR_VECTORS(i, work.params.width) {
        floatv sum = position <= from ? (floatv)(0.0f) : embedding[i];
        for (uint at = max(position, from); at < end; at++)
            sum = fma(hidden[(first + at - position) * stride + i], scales[i], sum);
        embedding[i] = sum;
    }
    team_sync();
    const float length = square_root(
        sum_of_squares(work, embedding, min(work.params.width, options->dimensions), 0.0f));
    team_sync();
    if (position + span.pooled_rows < options->prompt_length) return;
    const float divisor = options->unit_length ? LARGER(1e-12f, length) : (float)count;
    FOR_VECTORS(i, work.params.width) embedding[i] = divide_vector(embedding[i], (floatv)(divisor));
}
