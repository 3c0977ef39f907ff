// Intel's matrix unit, AMX. It has eight tile registers of up to 16 rows of 64 bytes. A product
// adds the exact integer dot products of 16 rows of signed bytes with 16 columns of quads.
#if USE_AMX

#define TILE_ZERO(t) __asm__ volatile("tilezero %tmm" #t)
#define TILE_LOAD(t, address, stride)                                                            \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #t ::"r"((ulong)(address)), "r"((ulong)(stride)) \
                     : "memory")
#define TILE_STORE(t, address, stride)                                          \
    __asm__ volatile("tilestored %%tmm" #t ", (%0,%1)" ::"r"((ulong)(address)), \
                     "r"((ulong)(stride))                                       \
                     : "memory")
#define TILE_ADD_SIGNED(sums, rows, columns) \
    __asm__ volatile("tdpbssd %tmm" #columns ", %tmm" #rows ", %tmm" #sums)
#define TILE_ADD_UNSIGNED(sums, rows, columns) \
    __asm__ volatile("tdpbsud %tmm" #columns ", %tmm" #rows ", %tmm" #sums)

// Shapes tiles 0 and 1 for sums, 2 to 5 for rows and 6 and 7 for columns, of `inputs` inputs each.
INLINE void begin_tiles(uint inputs) {
    struct {
        uchar palette, reserved[15];
        ushort row_bytes[16];
        uchar rows[16];
    } shapes = {.palette = 1};
    UNROLL for (uint t = 0; t < 8; t++) {
        shapes.row_bytes[t] = t >= 2 && t < 6 ? inputs : 64;
        shapes.rows[t] = t >= 6 ? inputs / 4 : matrix_unit_rows;
    }
    __asm__ volatile("ldtilecfg (%0)" ::"r"((ulong)&shapes) : "memory");
}

// The system need then not save the tiles when it switches threads.
INLINE void end_tiles() {
    __asm__ volatile("tilerelease");
}

#endif
