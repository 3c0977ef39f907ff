#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/update/adapter.h"

namespace coild::model {

/// What an adapter adds to one matrix, as it is stored: scale * left * right.
struct LowRankDelta {
    LowRankDelta(LoraPair pair, bool inputs_first);

    std::size_t rank = 0;
    std::size_t columns = 0;
    float scale = 0;
    std::vector<float> left;   ///< [rows, rank]
    std::vector<float> right;  ///< [rank, columns]

    /// `values` are the matrix's elements from number `first` on. An element's bits do not depend
    /// on the range that it is part of.
    void add_to(std::uint64_t first, std::span<float> values) const;
};

}  // namespace coild::model
