#include "pipe/plan/adapter_table.h"

#include <algorithm>

namespace coild::pipe {
namespace {

std::uint32_t part_ranks(const model::Matrix& matrix, const AdapterRanks& ranks) {
    std::uint32_t most = 0;
    for (const model::op::Linear& part : matrix.parts)
        if (ranks.contains(part.weights)) most = std::max(most, ranks.at(part.weights));
    return (most + kernels::shrink_ranks - 1) / kernels::shrink_ranks * kernels::shrink_ranks;
}

/// A panel in which several parts meet takes the ranks of all, and has zeros for the others'.
kernels::AdapterPanel ranks_of_panel(const model::Matrix& matrix, std::size_t panel,
                                     const AdapterTable::Adapter& adapter, std::uint32_t each) {
    std::vector<std::uint32_t> firsts;
    for (const model::Matrix::Strand& strand : matrix.strands_in(panel))
        if (const auto first = adapter.first_ranks.find(strand.part->weights);
            first != adapter.first_ranks.end())
            firsts.push_back(first->second);
    if (firsts.empty()) return {};
    if (matrix.interleaved) return {0, each, firsts.front(), firsts.back()};
    return {0, firsts.back() + each - firsts.front(), firsts.front(), firsts.front()};
}

}  // namespace

AdapterTable::AdapterTable(const model::Matrix& matrix, const Layout& layout)
    : adapters(layout.adapters.size() + 1) {
    const auto take = [&](std::size_t size) {
        const std::size_t offset = bytes / kernels::adapter_unit_bytes;
        bytes += (size + kernels::adapter_unit_bytes - 1) / kernels::adapter_unit_bytes *
                 kernels::adapter_unit_bytes;
        return static_cast<std::uint32_t>(offset);
    };
    const std::size_t element_bytes = layout.adapter_bits() / 8;
    take(adapters.size() * sizeof(kernels::AdapterEntry));
    for (std::size_t number = 1; number < adapters.size(); number++) {
        const AdapterRanks& ranks = layout.adapters[number - 1];
        const std::uint32_t each = part_ranks(matrix, ranks);
        if (each == 0) continue;
        Adapter& adapter = adapters[number];
        for (const model::op::Linear& part : matrix.parts) {
            if (!ranks.contains(part.weights)) continue;
            adapter.first_ranks[part.weights] = adapter.entry.ranks;
            adapter.entry.ranks += each;
        }
        max_ranks = std::max(max_ranks, adapter.entry.ranks);
        adapter.entry.shrink =
            take(adapter.entry.ranks * model::padded(matrix.inputs()) * element_bytes);
        adapter.entry.panels = take(matrix.panels() * sizeof(kernels::AdapterPanel));
        for (std::size_t panel = 0; panel < matrix.panels(); panel++) {
            auto& part = adapter.panels.emplace_back(ranks_of_panel(matrix, panel, adapter, each));
            part.expand = take(part.ranks * element_bytes * kernels::panel_columns);
        }
    }
}

}  // namespace coild::pipe
