#pragma once

#include <cstddef>
#include <vector>

#include "pipe/machine/machine.h"

namespace coild::pipe {

/// Puts tensors into new memory on the device while cycles run. They are sent in groups that each
/// get one allocation. A group is large, since a fused launch can name only so many allocations,
/// but is bounded, since the host holds all of it.
class Upload {
public:
    /// The entries of `weights` are pointed at the new memory.
    Upload(const Machine& machine, Weights& weights);

    /// These block, and throw std::runtime_error if the device has no room.
    void add(BufferId buffer, std::vector<std::byte> bytes);
    void finish();

private:
    void send_group();
    void check_room() const;

    const Machine& machine_;
    Weights& weights_;
    Events events_;

    // The group that has not been sent yet.
    const Device* device_ = nullptr;
    std::vector<BufferId> buffers_;
    std::vector<std::vector<std::byte>> contents_;
    std::size_t bytes_ = 0;
};

}  // namespace coild::pipe
