#include "model/weights/encode.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace coild::model {
namespace {

std::uint16_t narrow_to_f16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7fffffff;
    // Adding one half leaves a small number's f16 digits, rounded, in the low bits.
    const std::uint32_t small = std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - 0x3f000000;
    const std::uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    const std::uint32_t finite = size < (113U << 23) ? small : std::min(normal, 0x7c00U);
    return static_cast<std::uint16_t>((size > 0x7f800000 ? 0x7e00 : finite) |
                                      (bits >> 16 & 0x8000));
}

std::uint16_t narrow_to_bf16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    return static_cast<std::uint16_t>(std::isnan(value) ? 0x7fc0
                                                        : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

template <std::uint16_t (*narrow)(float)>
void encode_halves(const Columns& values, std::byte* out) {
    std::array<std::uint16_t, panel_columns> halves{};
    for (std::size_t c = 0; c < panel_columns; c++) halves[c] = narrow(values[c]);
    std::memcpy(out, halves.data(), sizeof halves);
}

/// The nearest of the integers -zero to zero - 1, as a float; NaN gives the lowest.
float nearest_level(float value, float zero) {
    constexpr float rounder = 0x1.8p23F;
    const float raised = value > -zero ? value : -zero;
    return ((raised < zero - 1 ? raised : zero - 1) + rounder) - rounder;
}

/// Each column's scale. The weight of largest size goes near the lowest level, which has no
/// positive twin; of several such fits, the one with the least squared error wins.
Columns choose_scales(const Block& block, std::uint32_t bits) {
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

void encode_quantized(const Block& block, const Columns& scales, std::uint32_t bits,
                      std::byte* out) {
    const auto zero = static_cast<float>(1U << (bits - 1));
    encode_halves<narrow_to_f16>(scales, out);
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

}  // namespace

void encode_block(const Block& block, const MatrixFormat& format, std::span<std::byte> out,
                  const Columns* scales) {
    static_assert(std::endian::native == std::endian::little);
    if (format.quantized) {
        encode_quantized(block, scales != nullptr ? *scales : choose_scales(block, format.bits),
                         format.bits, out.data());
    } else if (format.bits == 32) {
        std::memcpy(out.data(), block.data(), sizeof block);
    } else {
        const auto encode =
            format.name == "f16" ? encode_halves<narrow_to_f16> : encode_halves<narrow_to_bf16>;
        for (std::size_t k = 0; k < block_inputs; k++)
            encode(block[k], &out[k * panel_columns * 2]);
    }
}

bool all_finite(const MatrixFormat& format, std::span<const std::byte> bytes) {
    const std::uint32_t upper =
        format.bits == 32 || format.name == "bf16" ? 0x7f800000 : 0x7c000000;
    const std::uint32_t lower = format.bits == 32 ? upper : upper >> 16;
    const std::size_t period = format.quantized ? block_bytes(format) : bytes.size();
    const std::size_t float_bytes = format.quantized ? panel_columns * 2 : bytes.size();
    std::uint32_t found = 0;
    for (std::size_t start = 0; start < bytes.size(); start += period) {
        for (std::size_t at = start; at < start + float_bytes; at += 4) {
            std::uint32_t word = 0;
            std::memcpy(&word, &bytes[at], sizeof word);
            found |= (word & upper) == upper || (word & lower) == lower ? 1 : 0;
        }
    }
    return found == 0;
}

}  // namespace coild::model
