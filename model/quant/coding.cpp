#include "model/quant/coding.h"

#include <algorithm>
#include <bit>

#include "model/quant/half.h"

namespace coild::model {

bool Coding::holds(const Coding& other) const {
    const auto is_plain = [](const Coding& one) {
        return one.level_offset() != 0 && !one.is_superblock();
    };
    return this == &other || (is_plain(*this) && is_plain(other) && bits >= other.bits);
}

float Coding::scale_value(std::uint16_t stored) const {
    if (!scale_is_exponent) return widen_f16(stored);
    return std::bit_cast<float>(std::max(std::uint32_t{stored} << 23, 1U << 22)) * 0.5F;
}

Quants Coding::zeros() const {
    return {.scale = static_cast<std::uint16_t>(scale_is_exponent ? 128 : 0)};
}

void Coding::dequantize(const Quants& quants, float* out) const {
    for (std::size_t group = 0; group < groups(); group++) {
        float scale = scale_value(quants.scale);
        float minimum = has_minimum ? widen_f16(quants.minimum) : 0;
        if (is_superblock()) scale *= static_cast<float>(quants.factors[group]);
        if (is_superblock() && has_minimum)
            minimum *= static_cast<float>(quants.factors[groups() + group]);
        for (std::size_t k = group * group_inputs; k < (group + 1) * group_inputs; k++) {
            const std::int8_t level = quants.levels[k];
            out[k] =
                scale * static_cast<float>(table != nullptr ? (*table)[level] : level) - minimum;
        }
    }
}

}  // namespace coild::model
