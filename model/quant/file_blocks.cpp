#include "model/quant/file_blocks.h"

#include <bit>
#include <cstring>

#include "model/quant/half.h"

namespace coild::model {
namespace {

static_assert(std::endian::native == std::endian::little, "Tensors are read without swapping.");

using Bytes = const std::uint8_t*;

void decode_f32(Bytes block, float* out) {
    std::memcpy(out, block, sizeof(float));
}

void decode_f16(Bytes block, float* out) {
    *out = half_at(block);
}

void decode_bf16(Bytes block, float* out) {
    *out = widen_bf16(block[0] | block[1] << 8);
}

void decode_q8(Bytes block, float* out) {
    const float scale = half_at(block);
    for (int i = 0; i < 32; ++i)
        out[i] = scale * static_cast<float>(static_cast<std::int8_t>(block[2 + i]));
}

// A scale, perhaps a minimum, perhaps 32 fifth bits, then 16 bytes whose low halves are the first
// 16 elements. Without a minimum, the integers are centred on zero.
template <int bits, bool has_minimum>
void decode_run_of_32(Bytes block, float* out) {
    const float scale = half_at(block);
    const float minimum = has_minimum ? half_at(block + 2) : 0;
    const int centre = has_minimum ? 0 : 1 << (bits - 1);
    Bytes rest = block + (has_minimum ? 4 : 2);
    std::uint32_t fifth = 0;
    if (bits == 5) {
        std::memcpy(&fifth, rest, sizeof(fifth));
        rest += sizeof(fifth);
    }
    for (int half = 0; half < 2; ++half) {
        for (int i = 0; i < 16; ++i) {
            const int at = 16 * half + i;
            const auto code = static_cast<int>((rest[i] >> 4 * half & 15) | (fifth >> at & 1) << 4);
            out[at] = scale * static_cast<float>(code - centre) + minimum;
        }
    }
}

// Two f16 units, 12 bytes with a 6-bit scale and a 6-bit minimum for each of eight runs, perhaps 32
// bytes with a fifth bit for each run, then 32 bytes for each pair of runs.
template <int bits>
void decode_k(Bytes block, float* out) {
    const Bytes packed = block + 4, fifth = block + 16, low = block + (bits == 5 ? 48 : 16);
    // The last four runs keep their top two bits in the bytes of the first four.
    const auto six_bits = [&](int run, int which) {
        if (run < 4) return static_cast<float>(packed[4 * which + run] & 63);
        return static_cast<float>((packed[4 + run] >> 4 * which & 15) |
                                  (packed[4 * which + run - 4] >> 6) << 4);
    };
    for (int run = 0; run < 8; ++run) {
        const float scale = half_at(block) * six_bits(run, 0);
        const float minimum = half_at(block + 2) * six_bits(run, 1);
        for (int i = 0; i < 32; ++i) {
            int code = low[run / 2 * 32 + i] >> run % 2 * 4 & 15;
            if (bits == 5) code |= (fifth[i] >> run & 1) << 4;
            out[32 * run + i] = scale * static_cast<float>(code) - minimum;
        }
    }
}

// 128 bytes of low four bits, 64 of high two bits, a signed scale for every 16 elements, and their
// f16 unit. Each half of the block interleaves its four runs of 32.
void decode_q6_k(Bytes block, float* out) {
    const float unit = half_at(block + 208);
    for (int group = 0; group < 16; ++group) {
        const int half = group / 8, run = group / 2 % 4, start = group % 2 * 16;
        const Bytes low = block + (64 * half + run % 2 * 32 + start);
        const Bytes high = block + (128 + 32 * half + start);
        const float scale = unit * static_cast<float>(static_cast<std::int8_t>(block[192 + group]));
        for (int i = 0; i < 16; ++i) {
            const int code = (low[i] >> run / 2 * 4 & 15) | (high[i] >> 2 * run & 3) << 4;
            out[16 * group + i] = scale * static_cast<float>(code - 32);
        }
    }
}

template <std::uint32_t elements, std::uint32_t bytes, void (*decode_one)(Bytes, float*)>
constexpr FileCodec file_codec() {
    static_assert(elements <= max_block_elements);
    return {elements, bytes, [](Bytes blocks, std::size_t count, float* out) {
                for (std::size_t i = 0; i < count; ++i) {
                    decode_one(blocks + i * bytes, out + i * elements);
                }
            }};
}

}  // namespace

constinit const FileCodec f32_blocks = file_codec<1, 4, decode_f32>();
constinit const FileCodec f16_blocks = file_codec<1, 2, decode_f16>();
constinit const FileCodec bf16_blocks = file_codec<1, 2, decode_bf16>();
constinit const FileCodec q8_0_blocks = file_codec<32, 34, decode_q8>();
constinit const FileCodec q4_0_blocks = file_codec<32, 18, decode_run_of_32<4, false>>();
constinit const FileCodec q4_1_blocks = file_codec<32, 20, decode_run_of_32<4, true>>();
constinit const FileCodec q5_0_blocks = file_codec<32, 22, decode_run_of_32<5, false>>();
constinit const FileCodec q5_1_blocks = file_codec<32, 24, decode_run_of_32<5, true>>();
constinit const FileCodec q4_k_blocks = file_codec<256, 144, decode_k<4>>();
constinit const FileCodec q5_k_blocks = file_codec<256, 176, decode_k<5>>();
constinit const FileCodec q6_k_blocks = file_codec<256, 210, decode_q6_k>();

}  // namespace coild::model
