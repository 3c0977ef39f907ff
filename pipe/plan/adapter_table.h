#pragma once

#include <span>
#include <vector>

#include "kernels/abi/steps.h"
#include "model/weights/panels.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// Where everything lies in the buffer of one product's adapters. kernels/abi/steps.h describes it.
struct AdapterTable {
    struct Adapter {
        kernels::AdapterEntry entry{};
        std::vector<kernels::AdapterPanel> panels;
        /// The first rank of each of the matrix's parts that it adapts. They all take up as many.
        std::map<std::string, std::uint32_t> first_ranks;
    };

    AdapterTable(const model::Matrix& matrix, const Layout& layout);

    std::vector<Adapter> adapters;  ///< By their numbers, so the first is none.
    std::uint32_t max_ranks = 0;    ///< 0 if no adapter changes the matrix.
    std::size_t bytes = 0;
};

}  // namespace coild::pipe
