#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/device/transfer.h"

namespace coild::pipe {

/// An array with a host side and a device side, which are allocated, resized and reset together.
/// With a CPU's shared storage they are the same memory, so the host may touch only elements that
/// no queued command does.
template <typename T>
class Pair {
public:
    Pair(const Device& device, std::size_t size) : device_(&device) { resize(size); }

    /// Both sides become `size` zeros. Nothing that uses the pair may be queued.
    void resize(std::size_t size) {
        memory_ = DeviceMemory(*device_, size * sizeof(T), DeviceMemory::Use::live);
        pinned_ = PinnedMemory(*device_, device().host().empty() ? size * sizeof(T) : 0);
        modified_.clear();
        // Fresh shared pages are zeros already, and cost nothing until they are touched.
        if (device_->live_storage() != Storage::shared) reset();
    }

    /// Both sides become zeros. Nothing that uses the pair may be queued.
    void reset() {
        modified_.clear();
        fill(bytes_of(device()), std::byte{});
        std::ranges::fill(bytes_of(writable()), std::byte{});
    }

    DevicePtr<T> device() const { return DevicePtr<T>(memory_); }
    std::span<const T> host() const { return writable(); }

    /// Elements of the host side for writing. The next send() copies them to the device.
    std::span<T> modify(std::size_t first, std::size_t count) {
        const DevicePtr<T> range = (device() + first).first(count);
        if (!modified_.empty() && modified_.back().first + modified_.back().second == first)
            modified_.back().second += range.size();
        else
            modified_.emplace_back(first, range.size());
        return writable().subspan(first, count);
    }

    void send(Events* events = nullptr) {
        while (!modified_.empty()) {
            const auto [first, count] = modified_.back();
            modified_.pop_back();
            copy(device() + first, host().subspan(first, count), events);
        }
    }

    /// Forgets which elements were modified, so that they are not sent.
    void forget_changes() { modified_.clear(); }

    /// Brings elements of the host side up to date, and returns them.
    std::span<const T> fetch(std::size_t first, std::size_t count, Events* events = nullptr) {
        const DevicePtr<T> range = (device() + first).first(count);
        copy(writable().subspan(first, count), range, events);
        return host().subspan(first, count);
    }

private:
    std::span<T> writable() const {
        return device().host().empty() ? pinned_.as<T>() : device().host();
    }

    const Device* device_;
    DeviceMemory memory_;
    PinnedMemory pinned_;  // The host side, where the device memory has none.
    std::vector<std::pair<std::size_t, std::size_t>> modified_;
};

}  // namespace coild::pipe
