// The two 16-bit float types. These functions have no branches that a compiler cannot vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace coild::model {

inline float widen_bf16(std::uint32_t bits) {
    return std::bit_cast<float>(bits << 16);
}

inline float widen_f16(std::uint32_t bits) {
    const std::uint32_t sign = (bits & 0x8000) << 16;
    const std::uint32_t magnitude = bits & 0x7FFF;
    if (magnitude < 0x0400) {  // Zero and the subnormals count in steps of 2^-24.
        const float value = static_cast<float>(magnitude) * 0x1p-24F;
        return sign != 0 ? -value : value;
    }
    // The exponent's bias goes from 15 to 127, except that all ones (infinity, NaN) stays all ones.
    const std::uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

/// Rounds to the nearest f16, and to the even one in a tie.
inline std::uint16_t narrow_to_f16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7fffffff;
    // Adding one half leaves a small number's f16 digits, rounded, in the low bits.
    const std::uint32_t small = std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - 0x3f000000;
    const std::uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    const std::uint32_t finite = size < (113U << 23) ? small : std::min(normal, 0x7c00U);
    return static_cast<std::uint16_t>((size > 0x7f800000 ? 0x7e00 : finite) |
                                      (bits >> 16 & 0x8000));
}

/// Rounds to the nearest bf16, and to the even one in a tie.
inline std::uint16_t narrow_to_bf16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    return static_cast<std::uint16_t>(std::isnan(value) ? 0x7fc0
                                                        : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

}  // namespace coild::model
