#pragma once

#include <cstdint>
#include <vector>

#include "pipe/device/event_waiter.h"
#include "pipe/machine/stage.h"

namespace coild::pipe {

/// Carries a cycle's activations from one stage to the next. Devices of two drivers share neither
/// memory nor events, so the bytes pass through the host, and the second device's queue waits for a
/// user event, which a thread completes. The first device goes on with the next cycle meanwhile.
class Handover {
public:
    Handover(const Stage& from, const Stage& to, std::vector<BufferId> buffers);

    /// Enqueues it all, for the first `rows` rows, and flushes the first device's queue.
    void enqueue(std::uint32_t cycle, std::uint32_t rows, Events& events);

private:
    const Stage &from_, &to_;
    std::vector<BufferId> buffers_;
    std::size_t ring_size_, cycle_bytes_ = 0;  // Each queued cycle has its own part of the memory.
    PinnedMemory read_, written_;
    EventWaiter waiter_;
};

}  // namespace coild::pipe
