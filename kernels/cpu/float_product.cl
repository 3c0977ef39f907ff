// A segment's sum for a matrix of floats is one chain of fma over its inputs.

#define FLOAT_FETCH_INPUTS 8

INLINE void add_float_tile(int format, uint rows, uint vectors, uint first_vector, Chunk chunk,
                           Fetch* fetch, float16 tile[][PANEL_VECTORS]) {
    for (size_t first = chunk.first; first < chunk.end; first += FLOAT_FETCH_INPUTS) {
        if (rows > 1) fetch_portion(fetch);
        _Pragma("unroll 2") for (size_t k = first; k < first + FLOAT_FETCH_INPUTS; k++) {
            global const char* row = chunk.weights + k * panel_bytes(format, 1);
            if (rows == 1) fetch_ahead(format, row, panel_bytes(format, 1), 0, 1);
            float16 weights[PANEL_VECTORS];
            FOR_TILE_VECTORS(v) weights[v] = read_weights(format, row, first_vector + v);
            FOR_TILE_ROWS(r) {
                const float16 input = ((global const float*)tile_input(chunk, r))[k];
                FOR_TILE_VECTORS(v) tile[r][v] = fma(input, weights[v], tile[r][v]);
            }
        }
    }
}
