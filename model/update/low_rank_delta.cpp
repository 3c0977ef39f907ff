#include "model/update/low_rank_delta.h"

#include <algorithm>

namespace coild::model {

void LowRankDelta::add_to(std::uint64_t first, std::span<float> values) const {
    std::vector<float> sums;
    while (!values.empty()) {
        const std::size_t row = first / columns, column = first % columns;
        const std::size_t count = std::min(values.size(), columns - column);
        sums.assign(count, 0);
        for (std::size_t k = 0; k < rank; ++k) {
            const float factor = left[row * rank + k];
            const float* other = &right[k * columns + column];
            for (std::size_t i = 0; i < count; ++i) sums[i] += factor * other[i];
        }
        for (std::size_t i = 0; i < count; ++i) values[i] += scale * sums[i];
        values = values.subspan(count);
        first += count;
    }
}

}  // namespace coild::model
