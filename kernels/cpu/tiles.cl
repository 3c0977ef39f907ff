// The tile sizes that `coild tune` may override. None of them changes the bits of a result. Some
// defaults depend on the matrix, and so can be used only where `format` is its format.
// AVX-512 has room for 32 vectors of 16 floats in its registers, and AVX2 and NEON for 8.

#ifdef __AVX512F__
#define WIDE_REGISTERS 1
#else
#define WIDE_REGISTERS 0
#endif

// A tile of a matrix product: this many rows by this many vectors of columns (1, 2 or 4).
#ifndef TILE_ROWS
#define TILE_ROWS (is_quantized(format) ? 4 : 6)
#endif
#ifndef TILE_VECTORS
#define TILE_VECTORS (WIDE_REGISTERS ? 4 : 1)
#endif

// How many blocks of a panel all tiles pass over before going on to the next.
#ifndef CHUNK_BLOCKS
#define CHUNK_BLOCKS (WIDE_REGISTERS ? 8 : 4)
#endif

// A single row is bound by memory. It reads this many panels side by side, and fetches this far
// ahead of itself, or leaves that to the CPU for 0. The defaults won on Zen 4 and on Zen 3.
#ifndef STREAMS
#define STREAMS (WIDE_REGISTERS ? 1 : 2)
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES (WIDE_REGISTERS ? 2048 : is_quantized(format) ? 512 : 0)
#endif

// How much of its next matrix a worker fetches while it waits for the others.
#ifndef WAITING_BYTES
#define WAITING_BYTES 65536
#endif

#ifndef ATTENTION_VECTORS
#define ATTENTION_VECTORS (WIDE_REGISTERS ? 4 : 1)
#endif

// 0 takes the portable integer dot product even where the CPU has instructions for it.
#ifndef DOT_SIMD
#define DOT_SIMD 1
#endif
