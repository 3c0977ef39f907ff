#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

using PageBuffers = std::array<DeviceBytes, page::count>;

/// Where each of a plan's buffers is, by its id.
using BufferPlaces = std::vector<DeviceBytes>;

/// A buffer's part of an allocation, which lasts as long as any part of it does.
struct Region {
    std::shared_ptr<const DeviceMemory> memory;
    DeviceBytes place;
};

/// A region for each of `buffers`, in allocations of up to `allocation_bytes`; a larger buffer gets
/// one to itself.
std::vector<Region> allocate_regions(const Device& device, const Plan& plan,
                                     std::span<const BufferId> buffers,
                                     std::size_t allocation_bytes);

/// Throws std::runtime_error, with the sizes, if the plan does not fit the device.
void check_fit(const Device& device, const Plan& plan);

/// A place for every buffer of a plan but its weights, of which there may be several versions.
class Arena {
public:
    /// Calls check_fit() first.
    Arena(const Device& device, const Plan& plan, const PageBuffers& pages,
          std::size_t allocation_bytes);

    /// Those of the weights are empty.
    const BufferPlaces& places() const { return places_; }

private:
    std::vector<Region> regions_;
    BufferPlaces places_;
};

}  // namespace coild::pipe
