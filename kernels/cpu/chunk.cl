// What the CPU's kinds of matrix product share.

#define PANEL_VECTORS (panel_columns / 16)
#define MAX_TILE_ROWS 8

// Once inlined, these loops have constant bounds, and a tile unrolls into registers.
#define FOR_TILE_ROWS(r) UNROLL for (uint r = 0; r < rows; r++)
#define FOR_TILE_VECTORS(v) UNROLL for (uint v = 0; v < vectors; v++)
#define FOR_PANEL_VECTORS(v) UNROLL for (uint v = 0; v < PANEL_VECTORS; v++)

// A segment of a panel, which stays in the cache while every tile of rows passes over it. A single
// row may take a segment in several chunks.
typedef struct {
    global const char* weights;  // Of the segment.
    uint first, end;             // The chunk's inputs within it.
    global const char* in;       // The segment's activations, in row 0.
    uint in_bytes;               // From one row to the next.
    const uint* in_rows;         // As in RowMap.
    uint first_row;              // Of the tile.
} Chunk;

INLINE global const char* tile_input(Chunk chunk, uint r) {
    if (chunk.in_rows != 0)
        return chunk.in + (size_t)chunk.in_rows[chunk.first_row + r] * chunk.in_bytes;
    return chunk.in + (size_t)chunk.first_row * chunk.in_bytes + r * chunk.in_bytes;
}

// Adds a segment's sum to that of the segments before it, in row r of the tile.
INLINE float16 add_segment(int format, Chunk chunk, uint r, float16 segment, float16 sum) {
    if (!has_superblocks(format)) return sum + segment;
    global const struct QuantSuperblock* in = (global const void*)tile_input(chunk, r);
    return fma(segment, (float16)(in->scale), sum);
}

// Weights are prefetched, so that memory works while the registers do. A single row fetches what
// lies PREFETCH_BYTES ahead of it. More rows pass over a segment several times, and fetch the next
// one in equal portions as they go.
typedef struct {
    global const char *next, *end;
    uint portion_bytes;
    bool by_lines;
} Fetch;

INLINE Fetch fetch_after(int format, Chunk chunk, uint portions) {
    global const char* next = chunk.weights + panel_bytes(format, chunk.end);
    const uint bytes = panel_bytes(format, segment_inputs);
    return (Fetch){next, next + bytes, PAD(bytes / portions + 1, 64)};
}

INLINE void fetch_portion(Fetch* fetch) {
    if (fetch->by_lines) return;
    global const char* end = SMALLER(fetch->next + fetch->portion_bytes, fetch->end);
    _Pragma("nounroll") for (; fetch->next < end; fetch->next += 64) PREFETCH(fetch->next);
}

// A few rows have too little to do to hide such bursts. They fetch the two halves of the next
// segment as two streams, in `turns` calls that each ask for one line of both.
INLINE Fetch fetch_by_lines(int format, Chunk chunk, uint turns) {
    global const char* next = chunk.weights + panel_bytes(format, chunk.end);
    const uint half_bytes = panel_bytes(format, chunk.end) / 2;
    return (Fetch){next, next + half_bytes, (half_bytes + turns - 1) / turns, true};
}

INLINE void fetch_lines(Fetch* fetch) {
    if (!fetch->by_lines) return;
    PREFETCH(fetch->next);
    PREFETCH(fetch->end);
    fetch->next += fetch->portion_bytes;
    fetch->end += fetch->portion_bytes;
}

// How many of `count` rows go in whole tiles of `rows`. That never leaves just one.
INLINE uint rows_in_tiles(uint count, uint rows) {
    return (count % rows == 1 ? count - 2 : count) / rows * rows;
}

#define MAX_FETCHED_LINES 4

// Fetches part `part` of `parts` of the `bytes` that lie PREFETCH_BYTES after `weights`. A part
// has at most MAX_FETCHED_LINES cache lines.
INLINE void fetch_ahead(int format, global const char* weights, uint bytes, uint part, uint parts) {
    const uint lines = PREFETCH_BYTES == 0 ? 0 : (bytes + 63) / 64;
    // The first bound is a constant even before inlining, so the loop unrolls.
    UNROLL for (uint i = 0; i < MAX_FETCHED_LINES; i++) {
        const uint line = lines * part / parts + i;
        if (line >= lines * (part + 1) / parts) continue;
        if (NEAR_BYTES != 0) PREFETCH_NEAR(weights + NEAR_BYTES + line * 64);
        PREFETCH(weights + PREFETCH_BYTES + line * 64);
    }
}
