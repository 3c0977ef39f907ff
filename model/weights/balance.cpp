#include "model/weights/balance.h"

#include <algorithm>
#include <cmath>

namespace coild::model {

std::vector<float> head_balance(const Network& network, const Checkpoint& checkpoint) {
    std::vector<float> factors(network.shape.width);
    checkpoint.read(network.final_norm.gain, 0, factors);
    float mean = 0;
    for (const float gain : factors) mean += std::fabs(gain) / static_cast<float>(factors.size());
    for (float& factor : factors) {
        const float excess = std::fabs(factor) / mean;
        factor = excess > 1 ? std::sqrt(excess) : 1;
    }
    return factors;
}

}  // namespace coild::model
