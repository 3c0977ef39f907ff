// How the device and packs store a matrix. Inputs and outputs are padded with zeros to multiples
// of 64. A panel holds 64 outputs (its columns), and is a run of blocks of 32 or 256 inputs each,
// so a kernel reads it from front to back. docs/pack-format.md specifies the blocks bit by bit.
// Since packs hold them, a layout never changes: a new one is a new format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/quant/quantize.h"

namespace coild::model {

constexpr std::size_t padded(std::size_t size) {
    return (size + panel_columns - 1) / panel_columns * panel_columns;
}

/// A block of floats is [32 inputs][64 columns].
struct FloatPanels {
    std::uint32_t bits;
    std::array<std::uint32_t, 2> exponent_masks;  ///< Of the one or two floats in four bytes.
    void (*encode)(const Columns& weights, std::byte* out);
    float (*decode)(const std::byte* weight);
};

extern const FloatPanels f32_panels, f16_panels, bf16_panels;

/// A quantised block has the columns' scales, their minimums if any, the planes of their factors if
/// any, and then, for every 32 inputs, as many planes as a level has bits. A plane is
/// [64 columns][4 bytes], which is what dot-product instructions take.
struct QuantPanels {
    const Coding* coding;
    std::size_t block_bytes;
    void (*put)(const Quants& quants, std::size_t column, std::byte* block);
    Quants (*get)(const std::byte* block, std::size_t column);
};

extern const QuantPanels q8_panels, q6_panels, q5_0_panels, q5_1_panels, q4_panels, q4_1_panels;
extern const QuantPanels q6_k_panels, q5_k_panels, q4_k_panels, q3_k_panels, q2_k_panels;
extern const QuantPanels iq4_nl_panels, iq4_xs_panels, mxfp4_panels;

/// Either a float layout or a quantised one. It is empty for a format that the device cannot hold.
struct PanelCodec {
    constexpr PanelCodec() = default;
    constexpr PanelCodec(const FloatPanels& panels) : floats(&panels) {}
    constexpr PanelCodec(const QuantPanels& panels) : quants(&panels) {}

    const FloatPanels* floats = nullptr;
    const QuantPanels* quants = nullptr;

    explicit operator bool() const { return floats != nullptr || quants != nullptr; }

    std::uint32_t bits() const { return floats != nullptr ? floats->bits : quants->coding->bits; }
    std::size_t inputs() const {
        return floats != nullptr ? block_inputs : quants->coding->inputs();
    }
    std::size_t block_bytes() const {
        return floats != nullptr ? block_inputs * panel_columns * bits() / 8 : quants->block_bytes;
    }

    /// Whether a matrix with this many inputs, once padded, is whole blocks.
    bool fits(std::size_t matrix_inputs) const { return padded(matrix_inputs) % inputs() == 0; }
    std::size_t panel_bytes(std::size_t matrix_inputs) const {
        return padded(matrix_inputs) / inputs() * block_bytes();
    }

    /// Writes a block from a row of weights for each of its inputs. A weight that is infinite or
    /// NaN still decodes as not finite.
    void encode(std::span<const Columns> weights, std::byte* block) const;
    /// Writes one column's weights, inputs() of them.
    void decode(const std::byte* block, std::size_t column, float* out) const;

    /// Whether every weight of these whole blocks, or every element of an f32 vector, is finite.
    bool all_finite(std::span<const std::byte> bytes) const;
};

}  // namespace coild::model
