// Tile sizes; `coild tune` may override those under #ifndef. None changes the bits of a result.
// Some defaults depend on the matrix, and so can be used only where `format` is its format.
// AVX-512 has room for 32 vectors of 16 floats in its registers, and AVX2 and NEON for 8.

#ifdef __AVX512F__
#define WIDE_REGISTERS 1
#else
#define WIDE_REGISTERS 0
#endif

// A tile of a matrix product: this many rows by this many vectors of columns (1, 2 or 4).
#ifndef TILE_ROWS
#define TILE_ROWS (!is_quantized(format) ? 6 : WIDE_REGISTERS && has_superblocks(format) ? 3 : 4)
#endif
#ifndef TILE_VECTORS
#define TILE_VECTORS (WIDE_REGISTERS ? 4 : 1)
#endif

// With narrow registers, a quantised product has other tiles for fewer than MANY_ROWS rows, and for
// those that whole tiles leave over.
#define HAS_FEW_ROW_TILES (!WIDE_REGISTERS && is_quantized(format))
#define MANY_ROWS 20

// From this many rows on, a quantised product takes the matrix unit, if there is one.
#ifndef AMX_ROWS
#define AMX_ROWS 24
#endif

// From this many rows on, AVX2 splits 8-bit levels into signs and magnitudes.
#define SPLITTING_ROWS 32

// A single row is bound by memory. It reads this many panels side by side, and fetches this far
// ahead of itself, or leaves that to the CPU for 0. It may fetch a second time, from the
// second-level cache to the first. The defaults won on a Xeon with AMX, whose memory is far away,
// on Zen 4 and on Zen 3.
#ifndef STREAMS
#define STREAMS (WIDE_REGISTERS || DOT_AMX ? 1 : 2)
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES                \
    (DOT_AMX                   ? 8192 \
     : WIDE_REGISTERS          ? 2048 \
     : has_superblocks(format) ? 1024 \
     : is_quantized(format)    ? 512  \
                               : 0)
#endif
#define NEAR_BYTES (DOT_AMX ? 1024 : 0)

// How much of its next matrix a worker fetches while it waits for the others.
#define WAITING_BYTES 65536

#ifndef ATTENTION_VECTORS
#define ATTENTION_VECTORS (WIDE_REGISTERS ? 4 : 1)
#endif
