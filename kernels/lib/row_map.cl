// Which rows of its input and output a matrix product takes. Without lists they are those from
// `work.first` on, and the compiler then drops every trace of the lists.
typedef struct {
    const uint *in, *out;
} RowMap;

INLINE uint mapped_row(const uint* list, uint row) {
    return list != 0 ? list[row] : row;
}
