#include "model/quant/file_blocks.h"

#include <bit>
#include <cstring>

#include "model/quant/half.h"

namespace coild::model {
namespace {

static_assert(std::endian::native == std::endian::little, "Tensors are read without swapping.");

using Bytes = const std::uint8_t* __restrict;

std::uint16_t word_at(Bytes bytes) {
    return static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8);
}

void decode_singles(const std::uint8_t* blocks, std::size_t count, float* out) {
    std::memcpy(out, blocks, count * sizeof(float));
}

template <float (*widen)(std::uint32_t)>
void decode_halves(const std::uint8_t* blocks, std::size_t count, float* out) {
    for (std::size_t i = 0; i < count; ++i) out[i] = widen(word_at(blocks + 2 * i));
}

/// Sets `count` numbers from number `first` on to `value(i)`.
template <int count, std::size_t size>
void set_each(std::array<std::int8_t, size>& numbers, int first, const auto& value) {
    std::array<std::int8_t, count> run;  // Apart, so that the compiler sees no overlap.
    for (int i = 0; i < count; ++i) run[i] = static_cast<std::int8_t>(value(i));
    std::memcpy(&numbers[first], run.data(), count);
}

/// 32 levels from 16 bytes, whose low halves come first.
void unpack_nibbles(Bytes bytes, int offset, Quants& out, int first = 0) {
    set_each<16>(out.levels, first, [&](int i) { return (bytes[i] & 15) - offset; });
    set_each<16>(out.levels, first + 16, [&](int i) { return (bytes[i] >> 4) - offset; });
}

void unpack_q8(Bytes block, Quants& out) {
    out.scale = word_at(block);
    std::memcpy(out.levels.data(), block + 2, 32);
}

// A scale, perhaps a number that is added to each weight, perhaps 32 fifth bits, then the nibbles.
template <const Coding& coding>
void unpack_run_of_32(Bytes block, Quants& out) {
    out.scale = word_at(block);
    if (coding.has_minimum) out.minimum = word_at(block + 2) ^ 0x8000;
    const Bytes fifth = block + (coding.has_minimum ? 4 : 2);
    unpack_nibbles(fifth + (coding.bits == 5 ? 4 : 0), coding.level_offset(), out);
    if (coding.bits != 5) return;
    set_each<32>(out.levels, 0,
                 [&](int i) { return out.levels[i] + (fifth[i / 8] >> i % 8 & 1) * 16; });
}

void unpack_mxfp4(Bytes block, Quants& out) {
    out.scale = block[0];
    unpack_nibbles(block + 1, 0, out);
}

// The scale, the top two bits of the eight factors, their low four bits, then eight runs of
// nibbles.
void unpack_iq4_xs(Bytes block, Quants& out) {
    out.scale = word_at(block);
    set_each<8>(out.factors, 0, [&](int i) {
        return ((block[4 + i / 2] >> i % 2 * 4 & 15) | (word_at(block + 2) >> 2 * i & 3) << 4) - 32;
    });
    for (int run = 0; run < 8; ++run) unpack_nibbles(block + (8 + 16 * run), 0, out, 32 * run);
}

/// Two bits of element i of a run of 32. Every 32 bytes hold four runs.
int two_bits(Bytes bytes, int run, int i) {
    return bytes[run / 4 * 32 + i] >> run % 4 * 2 & 3;
}

// A byte with both factors for each group, 64 bytes of levels, the scale and the minimum.
void unpack_q2_k(Bytes block, Quants& out) {
    out.scale = word_at(block + 80);
    out.minimum = word_at(block + 82);
    set_each<32>(out.factors, 0, [&](int i) { return block[i % 16] >> i / 16 * 4 & 15; });
#pragma GCC unroll 8
    for (int run = 0; run < 8; ++run)
        set_each<32>(out.levels, 32 * run, [&](int i) { return two_bits(block + 16, run, i); });
}

// 32 bytes with a third bit for each run, 64 bytes of low bits, the low four bits of the sixteen
// factors, their top two bits, and the scale.
void unpack_q3_k(Bytes block, Quants& out) {
    out.scale = word_at(block + 108);
    set_each<16>(out.factors, 0, [&](int i) {
        const int low = block[96 + i % 8] >> i / 8 * 4 & 15;
        return (low | (block[104 + i % 4] >> i / 4 * 2 & 3) << 4) - 32;
    });
#pragma GCC unroll 8
    for (int run = 0; run < 8; ++run) {
        set_each<32>(out.levels, 32 * run, [&](int i) {
            return (two_bits(block + 32, run, i) | (block[i] >> run & 1) << 2) - 4;
        });
    }
}

// The scale and the minimum, 12 bytes with two 6-bit factors for each of eight runs, perhaps 32
// bytes with a fifth bit for each run, then 32 bytes for each pair of runs.
template <int bits>
void unpack_k(Bytes block, Quants& out) {
    out.scale = word_at(block);
    out.minimum = word_at(block + 2);
    const Bytes packed = block + 4, fifth = block + 16, low = block + (bits == 5 ? 48 : 16);
    // The last four runs keep their top two bits in the bytes of the first four.
    for (int which = 0; which < 2; ++which) {
        set_each<4>(out.factors, 8 * which, [&](int i) { return packed[4 * which + i] & 63; });
        set_each<4>(out.factors, 8 * which + 4, [&](int i) {
            return (packed[8 + i] >> 4 * which & 15) | (packed[4 * which + i] >> 6) << 4;
        });
    }
#pragma GCC unroll 8
    for (int run = 0; run < 8; ++run) {
        set_each<32>(out.levels, 32 * run, [&](int i) {
            const int top = bits == 5 ? fifth[i] >> run & 1 : 0;
            return (low[run / 2 * 32 + i] >> run % 2 * 4 & 15) | top << 4;
        });
    }
}

// 128 bytes of low four bits, 64 of top two bits, a signed factor for each group, and the scale.
void unpack_q6_k(Bytes block, Quants& out) {
    out.scale = word_at(block + 208);
    std::memcpy(out.factors.data(), block + 192, 16);
#pragma GCC unroll 8
    for (int run = 0; run < 8; ++run) {
        set_each<32>(out.levels, 32 * run, [&](int i) {
            const int low = block[run / 4 * 64 + run % 2 * 32 + i] >> run / 2 % 2 * 4 & 15;
            return (low | two_bits(block + 128, run, i) << 4) - 32;
        });
    }
}

template <const Coding& coding, std::uint32_t bytes, void (*unpack)(const std::uint8_t*, Quants&)>
constexpr FileCodec quantized_file{coding.inputs(), bytes,
                                   [](const std::uint8_t* blocks, std::size_t count, float* out) {
                                       Quants quants;
                                       for (std::size_t i = 0; i < count; ++i) {
                                           unpack(blocks + i * bytes, quants);
                                           coding.dequantize(quants, out + i * coding.inputs());
                                       }
                                   },
                                   unpack};

template <const Coding& coding, std::uint32_t bytes>
constexpr FileCodec runs_of_32 = quantized_file<coding, bytes, unpack_run_of_32<coding>>;

}  // namespace

constinit const FileCodec f32_blocks{1, 4, decode_singles};
constinit const FileCodec f16_blocks{1, 2, decode_halves<widen_f16>};
constinit const FileCodec bf16_blocks{1, 2, decode_halves<widen_bf16>};
constinit const FileCodec q8_0_blocks = quantized_file<coding::q8, 34, unpack_q8>;
constinit const FileCodec q5_0_blocks = runs_of_32<coding::q5_0, 22>;
constinit const FileCodec q5_1_blocks = runs_of_32<coding::q5_1, 24>;
constinit const FileCodec q4_0_blocks = runs_of_32<coding::q4, 18>;
constinit const FileCodec q4_1_blocks = runs_of_32<coding::q4_1, 20>;
constinit const FileCodec q6_k_blocks = quantized_file<coding::q6_k, 210, unpack_q6_k>;
constinit const FileCodec q5_k_blocks = quantized_file<coding::q5_k, 176, unpack_k<5>>;
constinit const FileCodec q4_k_blocks = quantized_file<coding::q4_k, 144, unpack_k<4>>;
constinit const FileCodec q3_k_blocks = quantized_file<coding::q3_k, 110, unpack_q3_k>;
constinit const FileCodec q2_k_blocks = quantized_file<coding::q2_k, 84, unpack_q2_k>;
constinit const FileCodec iq4_nl_blocks = runs_of_32<coding::iq4_nl, 18>;
constinit const FileCodec iq4_xs_blocks = quantized_file<coding::iq4_xs, 136, unpack_iq4_xs>;
constinit const FileCodec mxfp4_blocks = quantized_file<coding::mxfp4, 17, unpack_mxfp4>;

}  // namespace coild::model
