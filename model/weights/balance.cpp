#include "model/weights/balance.h"

#include <algorithm>
#include <cmath>

namespace coild::model {

std::vector<float> balance_factors(const Checkpoint& checkpoint, const std::string& gain_tensor) {
    std::vector<float> factors(checkpoint.info(gain_tensor).shape.at(0));
    checkpoint.read(gain_tensor, 0, factors);
    float mean = 0;
    for (const float gain : factors) mean += std::fabs(gain) / static_cast<float>(factors.size());
    for (float& factor : factors) {
        const float excess = std::fabs(factor) / mean;
        factor = excess > 1 ? std::sqrt(excess) : 1;
    }
    return factors;
}

}  // namespace coild::model
