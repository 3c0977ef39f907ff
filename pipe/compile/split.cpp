#include "pipe/compile/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <stdexcept>

namespace coild::pipe {
namespace {

std::size_t start_of(const std::vector<Step>& steps, std::uint32_t layer) {
    const auto is_later = [&](const Step& step) { return step.layer && *step.layer >= layer; };
    return std::ranges::find_if(steps, is_later) - steps.begin();
}

std::uint32_t layer_count(const Plan& plan) {
    return std::ranges::max(plan.steps, {}, &Step::layer).layer.value_or(0) + 1;
}

/// Only activations can pass between devices, so layers that share a KV cache stay together.
bool can_cut(const Plan& plan, std::uint32_t layer) {
    return std::ranges::all_of(buffers_across(plan, layer),
                               [&](BufferId id) { return plan.buffers[id].row_bytes != 0; });
}

/// Gives the steps before the last cut their own copy of a tied output head.
void copy_tied_matrices(Plan& plan, std::uint32_t last_cut) {
    const auto later = std::span(plan.steps).subspan(start_of(plan.steps, last_cut));
    for (std::size_t i = 0, count = plan.matrices.size(); i < count; i++) {
        MatrixSource source = plan.matrices[i];
        const BufferId tied = source.buffer;
        const auto uses = [&](const Step& step) { return step.uses(tied); };
        if (std::none_of(plan.steps.data(), later.data(), uses) ||
            std::ranges::none_of(later, uses))
            continue;
        source.buffer = static_cast<BufferId>(plan.buffers.size());
        plan.buffers.push_back(plan.buffers[tied]);
        plan.buffers.back().is_copy = true;
        plan.matrices.push_back(source);
        for (Step* step = plan.steps.data(); step != later.data(); step++) {
            for (Operand& operand : step->operands)
                if (operand.buffer == tied) operand.buffer = source.buffer;
        }
    }
}

}  // namespace

// Each device has a `gather` of its own, which is the first step.
std::vector<BufferId> buffers_across(const Plan& plan, std::uint32_t layer) {
    const std::size_t cut = start_of(plan.steps, layer);
    std::set<BufferId> written;
    std::vector<BufferId> live;
    for (std::size_t place = 1; place < plan.steps.size(); place++) {
        for (const Operand& operand : plan.steps[place].operands) {
            const bool is_shared = &operand == &plan.steps[place].operands.front();  // "sizes"
            if (place < cut && operand.access != Access::read && !is_shared)
                written.insert(operand.buffer);
            if (place >= cut && written.erase(operand.buffer) != 0 &&
                operand.access != Access::write)
                live.push_back(operand.buffer);
        }
    }
    return live;
}

std::vector<double> shares_by_memory(const Plan& plan, std::span<const DeviceCapacity> capacities) {
    // What lies outside the layers is counted against every device, and so is one layer more, since
    // a share is rounded to whole layers.
    std::set<BufferId> in_layers;
    for (const Step& step : plan.steps) {
        for (const Operand& operand : step.operands)
            if (step.layer && plan.buffers[operand.buffer].role != Role::activations)
                in_layers.insert(operand.buffer);
    }
    double layers = 0, first_room = 0, spare_room = 0;
    for (const BufferId id : in_layers) layers += static_cast<double>(plan.buffers[id].bytes);
    const double rest = static_cast<double>(plan.bytes()) - layers + layers / layer_count(plan);
    std::vector<double> shares;
    for (const DeviceCapacity& room : capacities) {
        shares.push_back(std::max(static_cast<double>(room.bytes) - rest, 1.0));
        (room.takes_overflow ? spare_room : first_room) += shares.back();
    }
    for (std::size_t i = 0; i < capacities.size(); i++)
        if (capacities[i].takes_overflow)
            shares[i] *= std::max(layers - first_room, 0.0) / spare_room;
    return shares;
}

std::vector<std::uint32_t> choose_cuts(const Plan& plan, std::span<const double> shares) {
    const std::uint32_t layers = layer_count(plan);
    std::vector<std::uint32_t> possible, cuts;
    for (std::uint32_t layer = 1; layer < layers; layer++)
        if (can_cut(plan, layer)) possible.push_back(layer);
    if (possible.size() + 1 < shares.size()) {
        throw std::invalid_argument(fmt::format(
            "This model's layers can be shared by at most {} devices, and --device lists {}.",
            possible.size() + 1, shares.size()));
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    double wanted = 0;
    auto first = possible.begin();
    for (std::size_t i = 0; i + 1 < shares.size(); i++) {
        wanted += shares[i] / total * layers;
        const auto end = possible.end() - static_cast<std::ptrdiff_t>(shares.size() - 2 - i);
        first = std::ranges::min_element(
            first, end, {}, [&](std::uint32_t layer) { return std::abs(layer - wanted); });
        cuts.push_back(*first++);
    }
    return cuts;
}

void keep_stage(Plan& plan, std::span<const std::uint32_t> cuts, std::size_t stage) {
    if (cuts.empty()) return;
    copy_tied_matrices(plan, cuts.back());
    if (stage < cuts.size()) plan.steps.resize(start_of(plan.steps, cuts[stage]));
    if (stage > 0) {
        const auto start = static_cast<std::ptrdiff_t>(start_of(plan.steps, cuts[stage - 1]));
        plan.steps.erase(plan.steps.begin() + 1, plan.steps.begin() + start);
    }
    // Every device keeps all activations, since some only pass through it to a later stage.
    for (Buffer& buffer : plan.buffers)
        buffer.is_elsewhere = buffer.role != Role::pages && buffer.role != Role::activations;
    for (const Step& step : plan.steps)
        for (const Operand& operand : step.operands)
            plan.buffers[operand.buffer].is_elsewhere = false;
}

}  // namespace coild::pipe
