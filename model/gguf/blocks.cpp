#include "model/gguf/blocks.h"

#include <array>
#include <cstring>
#include <map>

namespace coild::model {
namespace {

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
constexpr BlockType block_type(std::uint32_t id, std::string_view name, Element element) {
    return {id, name, element, elements, bytes, [](Bytes blocks, std::size_t count, float* out) {
                for (std::size_t i = 0; i < count; ++i) {
                    decode_one(blocks + i * bytes, out + i * elements);
                }
            }};
}

// Q5_0 is a scale times small integers, so q8 holds it exactly.
constexpr std::array block_types{
    block_type<1, 4, decode_f32>(0, "F32", Element::f32),
    block_type<1, 2, decode_f16>(1, "F16", Element::f16),
    block_type<1, 2, decode_bf16>(30, "BF16", Element::bf16),
    block_type<32, 34, decode_q8>(8, "Q8_0", Element::q8),
    block_type<32, 18, decode_run_of_32<4, false>>(2, "Q4_0", Element::q4),
    block_type<32, 20, decode_run_of_32<4, true>>(3, "Q4_1", Element::widened),
    block_type<32, 22, decode_run_of_32<5, false>>(6, "Q5_0", Element::q8),
    block_type<32, 24, decode_run_of_32<5, true>>(7, "Q5_1", Element::widened),
    block_type<256, 144, decode_k<4>>(12, "Q4_K", Element::widened),
    block_type<256, 176, decode_k<5>>(13, "Q5_K", Element::widened),
    block_type<256, 210, decode_q6_k>(14, "Q6_K", Element::widened),
};

}  // namespace

float half_at(const std::uint8_t* bytes) {
    return widen_f16(bytes[0] | bytes[1] << 8);
}

const BlockType* find_block_type(std::uint32_t id) {
    for (const BlockType& type : block_types) {
        if (type.id == id) return &type;
    }
    return nullptr;
}

std::string describe_unread_type(std::uint32_t id) {
    const std::map<std::uint32_t, const char*> names{
        {9, "Q8_1"},    {10, "Q2_K"},    {11, "Q3_K"},  {15, "Q8_K"},   {16, "IQ2_XXS"},
        {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"},
        {22, "IQ2_S"},  {23, "IQ4_XS"},  {24, "I8"},    {25, "I16"},    {26, "I32"},
        {27, "I64"},    {28, "F64"},     {29, "IQ1_M"}, {34, "TQ1_0"},  {35, "TQ2_0"},
        {39, "MXFP4"},  {40, "NVFP4"},   {41, "Q1_0"},  {42, "Q2_0"},   {43, "F8_E4M3"}};
    std::string text = names.contains(id) ? names.at(id) : "number " + std::to_string(id);
    for (const BlockType& type : block_types) {
        text.append(&type == block_types.data() ? "; coild reads " : ", ").append(type.name);
    }
    return text;
}

}  // namespace coild::model
