// Which rows of its input and output a matrix product takes. Without a list they are those from
// `work.first` on, and the compiler then drops every trace of it.
#if TEAM == 1

typedef struct {
    const uint *in, *out;
} RowMap;

INLINE uint mapped_row(const uint* list, uint row) {
    return list != 0 ? list[row] : row;
}

#else

typedef struct {
    global const uint* pairs;
    uint pairs_per_input;  // 0 if there is no list.
} RowMap;

INLINE size_t input_row(RowMap map, uint row) {
    return map.pairs_per_input != 0 ? map.pairs[row] / map.pairs_per_input : row;
}

INLINE size_t output_row(RowMap map, uint row) {
    return map.pairs_per_input != 0 ? map.pairs[row] : row;
}

#endif
