// Attention takes a row's positions in fixed ranges of 256. Each range has a softmax of its own:
// - a score is a chain of fma over the head, or with a cache of bytes an exact integer sum;
// - the weights are e^(score - highest), and their total is 16 chains that are then folded;
// - each dimension of the weighted values is a chain of fma over the positions. With a cache of
//   bytes, the weights times the values' scales are rounded to 14 bits, and the sum is exact.
// The ranges are merged in order. So the bits are the same whoever computes which range.
// Positions before a row's window have no part in any of this, and nor has a range of only such.

#define RANGE_BLOCKS (range_positions / kv_block_tokens)
#define LARGEST_WEIGHT 16383

// The first position that the row at `position` sees.
INLINE uint window_start(Work work, uint position) {
    const uint window = work.params.window;
    return window != 0 && position >= window ? position + 1 - window : 0;
}

INLINE uint first_seen_range(Work work, uint position) {
    return window_start(work, position) / range_positions;
}

// The positions of a range that a row sees, counted from the range's start.
typedef struct {
    uint first, end;
} Seen;

// For a range that lies before the row's window, it gives the last position.
INLINE Seen seen_of_range(Work work, uint position, uint start) {
    return (Seen){min(max(window_start(work, position), start) - start, range_positions - 1u),
                  min(position + 1 - start, (uint)range_positions)};
}

// The softmax of some ranges, without the weighted values.
typedef struct {
    float highest, total;
} Softmax;

// What a head starts from. A sink counts as a range of one position whose value is 0.
INLINE Softmax before_ranges(Work work, global const float* sinks, uint head) {
    if (work.params.mode == attention_with_sinks) return (Softmax){sinks[head], 1.0f};
    return (Softmax){-INFINITY, 0.0f};
}

// Adds a range, and returns what to pass to MERGED() with the weighted values.
INLINE float2 merge_softmax(Softmax* all, Softmax range) {
    const float highest = LARGER(range.highest, all->highest);
    const float2 decays =
        (float2)(exp_scalar(all->highest - highest), exp_scalar(range.highest - highest));
    *all = (Softmax){highest, fma(all->total, decays.x, range.total * decays.y)};
    return decays;
}

#define MERGED(type, all, range, decays) fma(all, (type)((decays).x), (range) * (decays).y)

// A partial result is a head's weighted values, and then a vector that starts with its Softmax.
INLINE global float* partial_at(Work work, global const float* partials, struct Tile tile,
                                uint range, uint row, uint head) {
    const size_t place = tile.partials + range * tile.rows + row;
    return (global float*)partials + (place * work.params.heads + head) * (head_stride(work) + 16);
}

INLINE global Softmax* softmax_of(Work work, global const float* partial) {
    return (global Softmax*)(partial + head_stride(work));
}
