#include "model/update/low_rank_delta.h"

#include <algorithm>

namespace coild::model {
namespace {

std::vector<float> transposed(const std::vector<float>& values, std::size_t rows) {
    const std::size_t columns = values.size() / rows;
    std::vector<float> result(values.size());
    for (std::size_t at = 0; at < values.size(); ++at)
        result[at % columns * rows + at / columns] = values[at];
    return result;
}

}  // namespace

// B * A is [outputs, inputs], and its transpose is the transpose of A times that of B.
LowRankDelta::LowRankDelta(LoraPair pair, bool inputs_first)
    : rank(pair.rank),
      columns((inputs_first ? pair.b : pair.a).size() / rank),
      scale(pair.scale),
      left(inputs_first ? transposed(pair.a, rank) : std::move(pair.b)),
      right(inputs_first ? transposed(pair.b, columns) : std::move(pair.a)) {}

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
