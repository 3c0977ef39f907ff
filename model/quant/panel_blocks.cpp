#include "model/quant/panel_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "model/quant/half.h"

namespace coild::model {
namespace {

static_assert(std::endian::native == std::endian::little, "Blocks are stored without swapping.");

template <typename T>
T number_at(const std::byte* bytes, std::size_t index) {
    T number;
    std::memcpy(&number, bytes + index * sizeof number, sizeof number);
    return number;
}

// A block of floats is [32 inputs][64 columns].

void encode_singles(const Block& block, const Columns* /*scales*/, std::byte* out) {
    std::memcpy(out, block.data(), sizeof block);
}

BlockColumn decode_singles(const std::byte* block, std::size_t column) {
    BlockColumn decoded;
    for (std::size_t k = 0; k < block_inputs; k++)
        decoded.weights[k] = number_at<float>(block, k * panel_columns + column);
    return decoded;
}

template <std::uint16_t (*narrow)(float)>
void write_halves(const Columns& values, std::byte* out) {
    std::array<std::uint16_t, panel_columns> halves{};
    for (std::size_t c = 0; c < panel_columns; c++) halves[c] = narrow(values[c]);
    std::memcpy(out, halves.data(), sizeof halves);
}

template <std::uint16_t (*narrow)(float)>
void encode_halves(const Block& block, const Columns* /*scales*/, std::byte* out) {
    for (std::size_t k = 0; k < block_inputs; k++)
        write_halves<narrow>(block[k], out + k * panel_columns * 2);
}

template <float (*widen)(std::uint32_t)>
BlockColumn decode_halves(const std::byte* block, std::size_t column) {
    BlockColumn decoded;
    for (std::size_t k = 0; k < block_inputs; k++)
        decoded.weights[k] = widen(number_at<std::uint16_t>(block, k * panel_columns + column));
    return decoded;
}

// A quantised block is 64 f16 scales, one for each column, and then one plane for each bit of the
// format. A weight is scale * (q - 2^(bits-1)), which holds GGUF's Q8_0 and Q4_0 without loss. A
// plane is [64 columns][4 bytes], which is what dot-product instructions take. Quad j stands for
// inputs 4j to 4j+3:
//   q8: plane j is quad j.
//   q4: plane j has quad 2j in its low four bits and quad 2j+1 in its high four.
//   q6: plane j has quad j in its low six bits. The top two bits of planes 0 to 2 make up quad 6,
//       lowest first, and those of planes 3 to 5 make up quad 7.

/// The nearest of the integers -zero to zero - 1, as a float; NaN gives the lowest.
float nearest_level(float value, float zero) {
    constexpr float rounder = 0x1.8p23F;
    const float raised = value > -zero ? value : -zero;
    return ((raised < zero - 1 ? raised : zero - 1) + rounder) - rounder;
}

/// Finds each column's scale. There is one more negative level than positive ones, so the weight of
/// largest magnitude is put near the lowest level. Of eight such fits, the one with the least
/// squared error is taken. Inlined with a constant `bits`, its loops take half as long again.
[[gnu::noinline]] Columns choose_scales(const Block& block, std::uint32_t bits) {
    const auto zero = static_cast<float>(1U << (bits - 1));
    Columns extremes{}, scales{}, best{};
    for (const Columns& row : block) {
        for (std::size_t c = 0; c < panel_columns; c++)
            extremes[c] = std::fabs(row[c]) > std::fabs(extremes[c]) ? row[c] : extremes[c];
    }
    for (const float shift : {0.0F, -1.0F, -0.75F, -0.5F, -0.25F, 0.25F, 0.5F, 0.75F}) {
        Columns factors{}, products{}, squares{};
        for (std::size_t c = 0; c < panel_columns; c++)
            factors[c] = std::fabs(extremes[c]) > 1e-30F ? -(zero + shift) / extremes[c] : 0;
        for (const Columns& row : block) {
            for (std::size_t c = 0; c < panel_columns; c++) {
                const float level = nearest_level(row[c] * factors[c], zero);
                products[c] += level * row[c];
                squares[c] += level * level;
            }
        }
        for (std::size_t c = 0; c < panel_columns; c++) {
            const float scale = products[c] / std::max(squares[c], 1.0F);
            if (scale * products[c] <= best[c]) continue;
            best[c] = scale * products[c];
            scales[c] = scale;
        }
    }
    return scales;
}

template <std::uint32_t bits>
void encode_quantized(const Block& block, const Columns* given_scales, std::byte* out) {
    const Columns scales = given_scales != nullptr ? *given_scales : choose_scales(block, bits);
    const auto zero = static_cast<float>(1U << (bits - 1));
    write_halves<narrow_to_f16>(scales, out);
    Columns factors{};
    for (std::size_t c = 0; c < panel_columns; c++) factors[c] = scales[c] != 0 ? 1 / scales[c] : 0;

    using Plane = std::array<std::uint32_t, panel_columns>;
    std::array<Plane, 8> quads{}, planes{};
    for (std::size_t k = 0; k < block_inputs; k++) {
        for (std::size_t c = 0; c < panel_columns; c++) {
            const auto quant =
                static_cast<int>(nearest_level(block[k][c] * factors[c], zero) + zero);
            quads[k / 4][c] |= static_cast<std::uint32_t>(quant) << (k % 4 * 8);
        }
    }
    for (std::size_t j = 0; j < bits; j++) {
        for (std::size_t c = 0; c < panel_columns; c++) {
            if (bits == 8)
                planes[j][c] = quads[j][c];
            else if (bits == 4)
                planes[j][c] = quads[2 * j][c] | quads[2 * j + 1][c] << 4;
            else
                planes[j][c] = quads[j][c] | (quads[6 + j / 3][c] >> (j % 3 * 2) & 0x03030303) << 6;
        }
    }
    std::memcpy(out + panel_columns * 2, planes.data(), bits * sizeof(Plane));
}

/// The stored integers of a column's inputs 4 * quad to 4 * quad + 3, one in each byte.
std::uint32_t quad_at(const std::byte* planes, std::uint32_t bits, std::size_t column,
                      std::size_t quad) {
    const auto plane = [&](std::size_t j) {
        return number_at<std::uint32_t>(planes, j * panel_columns + column);
    };
    if (bits == 8) return plane(quad);
    if (bits == 4) return plane(quad / 2) >> (quad % 2 * 4) & 0x0f0f0f0f;
    if (quad < 6) return plane(quad) & 0x3f3f3f3f;
    const auto top = [&](std::size_t j) { return plane((quad - 6) * 3 + j) >> 6 & 0x03030303; };
    return top(0) | top(1) << 2 | top(2) << 4;
}

template <std::uint32_t bits>
BlockColumn decode_quantized(const std::byte* block, std::size_t column) {
    BlockColumn decoded{widen_f16(number_at<std::uint16_t>(block, column))};
    for (std::size_t k = 0; k < block_inputs; k++) {
        const std::uint32_t quad = quad_at(block + 2 * panel_columns, bits, column, k / 4);
        const int level = static_cast<int>(quad >> (k % 4 * 8) & 255) - (1 << (bits - 1));
        decoded.weights[k] = decoded.scale * static_cast<float>(level);
    }
    return decoded;
}

constexpr std::array<std::uint32_t, 2> f32_exponents{0x7f800000, 0x7f800000},
    f16_exponents{0x7c000000, 0x7c00}, bf16_exponents{0x7f800000, 0x7f80};

template <std::uint32_t bits>
constexpr PanelCodec quantized_codec{bits, true, f16_exponents, encode_quantized<bits>,
                                     decode_quantized<bits>};

}  // namespace

constinit const PanelCodec f32_panels{32, false, f32_exponents, encode_singles, decode_singles};
constinit const PanelCodec f16_panels{16, false, f16_exponents, encode_halves<narrow_to_f16>,
                                      decode_halves<widen_f16>};
constinit const PanelCodec bf16_panels{16, false, bf16_exponents, encode_halves<narrow_to_bf16>,
                                       decode_halves<widen_bf16>};
constinit const PanelCodec q8_panels = quantized_codec<8>;
constinit const PanelCodec q6_panels = quantized_codec<6>;
constinit const PanelCodec q4_panels = quantized_codec<4>;

bool PanelCodec::all_finite(std::span<const std::byte> bytes) const {
    const auto [upper, lower] = exponent_masks;
    const std::size_t period = quantized ? block_bytes() : bytes.size();
    const std::size_t float_bytes = quantized ? scale_bytes() : bytes.size();
    std::uint32_t found = 0;
    for (std::size_t start = 0; start < bytes.size(); start += period) {
        for (std::size_t i = 0; i < float_bytes / 4; i++) {
            const auto word = number_at<std::uint32_t>(&bytes[start], i);
            found |= (word & upper) == upper || (word & lower) == lower ? 1 : 0;
        }
    }
    return found == 0;
}

}  // namespace coild::model
