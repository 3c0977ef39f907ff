#include "model/checkpoint/checkpoint.h"

#include <bit>

#include "model/io/error.h"

namespace coild::model {

float widen_bf16(std::uint32_t bits) {
    return std::bit_cast<float>(bits << 16);
}

float widen_f16(std::uint32_t bits) {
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

void check_element_range(const std::string& name, std::uint64_t count, std::uint64_t first,
                         std::uint64_t wanted) {
    if (first <= count && wanted <= count - first) return;
    throw std::out_of_range(fmt::format("{} has {} elements; {} were asked for from element {}.",
                                        name, count, wanted, first));
}

void TensorSource::read_scales(const std::string& name, std::uint64_t /*first*/,
                               std::span<float> /*out*/) const {
    throw std::logic_error(name + " has no scales.");
}

}  // namespace coild::model
