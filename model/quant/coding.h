// What the quantised formats have in common, whichever way a file or the device arranges the bits.
// A block is 32 consecutive weights of one output, or 256 (a superblock). It is cut into groups,
// and each weight is
//     scale * factor * level - minimum * minimum_factor,
// with a scale and a minimum for the block, two integer factors for the group, and an integer level
// of its own. A block of 32 is one group, whose factors are 1.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace coild::model {

inline constexpr std::size_t block_inputs = 32, superblock_inputs = 256;

/// One block's numbers. Entries beyond those that its Coding uses are ignored.
struct Quants {
    std::uint16_t scale = 0, minimum = 0;  ///< As they are stored.
    /// The groups' factors, and then their minimum factors.
    std::array<std::int8_t, 32> factors{};
    /// The levels, or their places in the Coding's table.
    std::array<std::int8_t, superblock_inputs> levels{};
};

struct Coding {
    using Table = std::array<std::int8_t, 16>;

    std::uint32_t bits = 0;  ///< Of a level.
    /// With a minimum, levels and factors are unsigned. Without one they are signed.
    bool has_minimum = false;
    const Table* table = nullptr;   ///< The levels, if they are not evenly spaced.
    std::uint32_t factor_bits = 0;  ///< Only a superblock has factors.
    std::uint32_t group_inputs = block_inputs;
    /// Whether the scale is a byte e that stands for 2^(e - 128), and not an f16. 255 is infinite.
    bool scale_is_exponent = false;

    constexpr bool is_superblock() const { return factor_bits != 0; }
    constexpr std::size_t inputs() const {
        return is_superblock() ? superblock_inputs : block_inputs;
    }
    constexpr std::size_t groups() const { return inputs() / group_inputs; }
    constexpr std::size_t factor_count() const {
        return is_superblock() ? groups() * (has_minimum ? 2 : 1) : 0;
    }

    /// What must be added to a member of Quants::levels, or to a factor, to make it unsigned.
    constexpr int level_offset() const {
        return has_minimum || table != nullptr ? 0 : 1 << (bits - 1);
    }
    constexpr int factor_offset() const {
        return has_minimum || !is_superblock() ? 0 : 1 << (factor_bits - 1);
    }

    /// Whether a block of `other` can be stored in this coding without loss.
    bool holds(const Coding& other) const;

    float scale_value(std::uint16_t stored) const;

    /// A block whose weights are all 0.
    Quants zeros() const;

    /// Writes inputs() weights.
    void dequantize(const Quants& quants, float* out) const;
};

namespace coding {

inline constexpr Coding::Table iq4_levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                          1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the values of the 4-bit float E2M1.
inline constexpr Coding::Table fp4_levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

inline constexpr Coding q8{.bits = 8}, q6{.bits = 6}, q5_0{.bits = 5}, q4{.bits = 4};
inline constexpr Coding q5_1{.bits = 5, .has_minimum = true};
inline constexpr Coding q4_1{.bits = 4, .has_minimum = true};
inline constexpr Coding iq4_nl{.bits = 4, .table = &iq4_levels};
inline constexpr Coding mxfp4{.bits = 4, .table = &fp4_levels, .scale_is_exponent = true};
inline constexpr Coding q6_k{.bits = 6, .factor_bits = 8, .group_inputs = 16};
inline constexpr Coding q5_k{.bits = 5, .has_minimum = true, .factor_bits = 6};
inline constexpr Coding q4_k{.bits = 4, .has_minimum = true, .factor_bits = 6};
inline constexpr Coding q3_k{.bits = 3, .factor_bits = 6, .group_inputs = 16};
inline constexpr Coding q2_k{.bits = 2, .has_minimum = true, .factor_bits = 4, .group_inputs = 16};
inline constexpr Coding iq4_xs{.bits = 4, .table = &iq4_levels, .factor_bits = 6};

}  // namespace coding
}  // namespace coild::model
