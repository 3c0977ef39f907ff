#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "pipe/machine/machine.h"

namespace coild::pipe {

using Allocations = std::vector<std::weak_ptr<const DeviceMemory>>;

/// Moves tensors into new memory on the device while cycles run. They go in loads that each fill an
/// allocation: few enough for a fused launch to name, and small enough to hold on the host.
class Upload {
public:
    /// The tensors arrive in `weights`. `allocations` are those of all shipments so far.
    Upload(const Machine& machine, Weights& weights, Allocations& allocations);

    /// These block, and throw std::runtime_error if the device has no room.
    void add(BufferId buffer, std::vector<std::byte> bytes);
    void finish();

private:
    void send_load();
    void check_room();

    const Machine& machine_;
    Weights& weights_;
    Allocations& allocations_;
    std::vector<BufferId> buffers_;
    std::vector<std::vector<std::byte>> contents_;
    std::size_t bytes_ = 0;
    Events events_;
};

}  // namespace coild::pipe
