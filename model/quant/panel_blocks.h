// How the device and packs store a matrix. Inputs and outputs are padded with zeros to multiples
// of 64. A panel holds 64 outputs (its columns), and is a run of blocks of 32 inputs each, so a
// kernel reads it from front to back. docs/pack-format.md specifies the blocks bit by bit. Since
// packs hold them, a layout never changes: a new one is a new format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace coild::model {

inline constexpr std::size_t panel_columns = 64;
inline constexpr std::size_t block_inputs = 32;

constexpr std::size_t padded(std::size_t size) {
    return (size + panel_columns - 1) / panel_columns * panel_columns;
}

using Columns = std::array<float, panel_columns>;
using Block = std::array<Columns, block_inputs>;

/// One column of a block. If it is quantised, each weight is `scale` times an integer.
struct BlockColumn {
    float scale = 0;
    std::array<float, block_inputs> weights{};
};

struct PanelCodec {
    std::uint32_t bits;  ///< For each weight, without the scales.
    bool quantized;      ///< Whether weights are integers with an f16 scale for each column.
    /// The exponent's bits in 4 bytes of the block's floats: its weights, or else its scales.
    std::array<std::uint32_t, 2> exponent_masks;

    /// A weight that is not finite stays so. A quantised format uses `scales` unless that is null,
    /// and else finds those that fit best.
    void (*encode)(const Block& block, const Columns* scales, std::byte* out);
    BlockColumn (*decode)(const std::byte* block, std::size_t column);

    std::size_t scale_bytes() const { return quantized ? panel_columns * 2 : 0; }
    std::size_t block_bytes() const {
        return scale_bytes() + block_inputs * panel_columns * bits / 8;
    }
    std::size_t panel_bytes(std::size_t inputs) const {
        return padded(inputs) / block_inputs * block_bytes();
    }

    /// Whether every weight of these whole blocks, or every element of an f32 vector, is finite.
    bool all_finite(std::span<const std::byte> bytes) const;
};

extern const PanelCodec f32_panels, f16_panels, bf16_panels, q8_panels, q6_panels, q4_panels;

}  // namespace coild::model
