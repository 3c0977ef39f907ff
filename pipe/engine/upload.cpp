#include "pipe/engine/upload.h"

#include <algorithm>

#include "model/io/error.h"

namespace coild::pipe {

Upload::Upload(const Machine& machine, Weights& weights) : machine_(machine), weights_(weights) {}

void Upload::add(BufferId buffer, std::vector<std::byte> bytes) {
    if (const Device* device = &machine_.stage_of(buffer).device; device != device_) {
        if (device_ != nullptr) finish();
        device_ = device;
    }
    bytes_ += bytes.size();
    buffers_.push_back(buffer);
    contents_.push_back(std::move(bytes));
    if (bytes_ >= std::min<std::size_t>(machine_.bytes(Role::weights) / 8, 256 << 20)) send_group();
}

void Upload::finish() {
    send_group();
    if (!events_.empty()) cl::Event::waitForEvents(events_);
    events_.clear();
}

void Upload::send_group() {
    if (buffers_.empty()) return;
    check_room();
    const std::vector<Region> regions =
        allocate_regions(*device_, machine_.plan, buffers_, device_->max_buffer_bytes());
    for (std::size_t i = 0; i < regions.size(); i++) {
        const auto& [memory, place] = regions[i];
        Tensor& tensor = weights_.tensors.at(buffers_[i]);
        tensor.memory = memory;
        tensor.place = place;
        if (place.host().empty()) {
            copy(place, std::span(contents_[i]));
        } else {
            // Filling the host side on this thread leaves the queue little or nothing to copy, so
            // cycles are not held up.
            copy(place.host(), std::span(contents_[i]));
            copy(place, place.host(), &events_);
        }
    }
    buffers_.clear();
    contents_.clear();
    bytes_ = 0;
}

void Upload::check_room() const {
    const std::uint64_t needed = device_->allocated_bytes() + bytes_;
    if (needed <= device_->memory_bytes()) return;
    model::fail(
        "With the update, the device would need {} MiB or more, and it has {} MiB. Wait for the "
        "requests on older versions to end, revert first, or restart on the new weights.",
        needed >> 20, device_->memory_bytes() >> 20);
}

}  // namespace coild::pipe
