#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

using PageBuffers = std::array<DeviceBytes, page::count>;

/// A place for every buffer of a plan. Buffers of one role share allocations of up to
/// `allocation_bytes`; a larger buffer gets one to itself.
class Arena {
public:
    /// Throws std::runtime_error, with the sizes, if the plan does not fit the device.
    Arena(const Device& device, const Plan& plan, const PageBuffers& pages,
          std::size_t allocation_bytes);

    DeviceBytes operator[](BufferId buffer) const { return places_.at(buffer); }

private:
    std::vector<DeviceMemory> allocations_;
    std::vector<DeviceBytes> places_;
};

}  // namespace coild::pipe
