#include "pipe/machine/handover.h"

#include <bit>

#include "pipe/device/transfer.h"

namespace coild::pipe {

Handover::Handover(const Stage& from, const Stage& to, std::vector<BufferId> buffers)
    : from_(from),
      to_(to),
      buffers_(std::move(buffers)),
      ring_size_(std::bit_ceil(to.layout.depth)) {
    for (const BufferId id : buffers_)
        cycle_bytes_ += to.plan.buffers[id].row_bytes * to.layout.max_rows;
    read_ = PinnedMemory(from.device, ring_size_ * cycle_bytes_);
    written_ = PinnedMemory(to.device, ring_size_ * cycle_bytes_);
}

void Handover::enqueue(std::uint32_t cycle, std::uint32_t rows, Events& events) {
    const std::size_t start = cycle % ring_size_ * cycle_bytes_;
    const std::span read = read_.as<std::byte>().subspan(start, cycle_bytes_);
    const std::span written = written_.as<std::byte>().subspan(start, cycle_bytes_);
    const auto bytes_in = [&](BufferId id) { return to_.plan.buffers[id].row_bytes * rows; };
    std::size_t size = 0;
    for (const BufferId id : buffers_) {
        copy(read.subspan(size), from_.arena.places()[id].first(bytes_in(id)), &events);
        size += bytes_in(id);
    }
    from_.device.queue().flush();

    // The user event completes even if a read failed. The cycle sees that failure in its own
    // events.
    cl::UserEvent gate(to_.device.context());
    waiter_.after(events.back(), [=] {
        copy(written, read.first(size));
        clSetUserEventStatus(gate(), CL_COMPLETE);
    });
    const Events gates{gate};
    to_.device.queue().enqueueBarrierWithWaitList(&gates);
    size = 0;
    for (const BufferId id : buffers_) {
        copy(to_.arena.places()[id], written.subspan(size, bytes_in(id)), &events);
        size += bytes_in(id);
    }
}

}  // namespace coild::pipe
