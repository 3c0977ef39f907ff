// Sharing a model's layers among devices. Each device gets the plan that it would have had alone,
// less the other devices' steps, so a buffer has the same id in all.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipe/plan/plan.h"

namespace coild::pipe {

/// What a device can take of a model.
struct DeviceCapacity {
    std::uint64_t bytes = 0;
    bool takes_overflow = false;  ///< Whether it gets only what the others cannot hold.
};

/// Each device's share of the layers, in proportion to its room. A spare device's may be 0.
std::vector<double> shares_by_memory(const Plan& plan, std::span<const DeviceCapacity> capacities);

/// The first layer of each device but the first, as near to `shares` as the model allows. Throws
/// std::invalid_argument if it cannot be cut that often.
std::vector<std::uint32_t> choose_cuts(const Plan& plan, std::span<const double> shares);

/// What the steps from a layer on read of the earlier ones' results, and so must travel at a cut.
std::vector<BufferId> buffers_across(const Plan& plan, std::uint32_t layer);

/// Leaves in a whole plan only what device number `stage` runs. It must have no shortcuts yet.
void keep_stage(Plan& plan, std::span<const std::uint32_t> cuts, std::size_t stage);

}  // namespace coild::pipe
