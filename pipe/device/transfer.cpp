#include "pipe/device/transfer.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace coild::pipe {
namespace {

constexpr std::size_t staging_bytes = std::size_t{4} << 20;

/// Enqueues one command through `enqueue(event)`, and then waits for it or hands over its event.
template <typename Enqueue>
void issue(Events* events, const Enqueue& enqueue) {
    cl::Event event;
    enqueue(&event);
    if (events != nullptr)
        events->push_back(std::move(event));
    else
        event.wait();
}

// If the host range is a shared buffer's own memory, a write or read only synchronises the two
// sides. OpenCL allows that use, and drivers copy nothing for it.
void write_buffer(DeviceBytes to, std::span<const std::byte> from, Events* events) {
    issue(events, [&](cl::Event* event) {
        to.allocation()->device->queue().enqueueWriteBuffer(to.allocation()->buffer, CL_FALSE,
                                                            to.offset_bytes(), from.size(),
                                                            from.data(), nullptr, event);
    });
}

void read_buffer(std::span<std::byte> to, DeviceBytes from, Events* events) {
    issue(events, [&](cl::Event* event) {
        from.allocation()->device->queue().enqueueReadBuffer(from.allocation()->buffer, CL_FALSE,
                                                             from.offset_bytes(), to.size(),
                                                             to.data(), nullptr, event);
    });
}

/// Calls `move(offset, staged)` for each piece of `range`. `staged` is the host memory that the
/// piece passes through: the range's mirror, or a chunk of pinned memory.
template <typename Move>
void for_each_staged(DeviceBytes range, const Move& move) {
    const Device& device = *range.allocation()->device;
    if (device.storage() == Storage::managed) {
        device.wait_for_queue();  // A queued transfer may still be using the mirror.
        move(0, range.host());
        return;
    }
    const PinnedMemory staging(device, std::min(range.size(), staging_bytes));
    for (std::size_t offset = 0; offset < range.size(); offset += staging_bytes)
        move(offset, staging.as<std::byte>().first(std::min(range.size() - offset, staging_bytes)));
}

/// Staging has to wait for each piece, so a transfer that must not block is never staged.
bool goes_direct(DeviceBytes range, const Events* events) {
    return events != nullptr || range.allocation()->device->storage() == Storage::shared;
}

std::span<std::byte> checked_first(std::span<std::byte> to, std::size_t bytes) {
    if (bytes > to.size()) {
        throw std::out_of_range("A copy of " + std::to_string(bytes) + " bytes has room for " +
                                std::to_string(to.size()) + ".");
    }
    return to.first(bytes);
}

}  // namespace

void copy_bytes(DeviceBytes to, std::span<const std::byte> from, Events* events) {
    to = to.first(from.size());
    if (from.empty()) return;
    if (goes_direct(to, events)) return write_buffer(to, from, events);
    for_each_staged(to, [&](std::size_t offset, std::span<std::byte> staged) {
        copy_bytes(staged, from.subspan(offset, staged.size()), nullptr);
        write_buffer(to + offset, staged, nullptr);
    });
}

void copy_bytes(std::span<std::byte> to, DeviceBytes from, Events* events) {
    to = checked_first(to, from.size());
    if (to.empty()) return;
    // A read is not staged in the mirror, which may hold changes that have not been sent yet.
    if (goes_direct(from, events) || !from.host().empty()) return read_buffer(to, from, events);
    for_each_staged(from, [&](std::size_t offset, std::span<std::byte> staged) {
        read_buffer(staged, from + offset, nullptr);
        copy_bytes(to.subspan(offset), staged, nullptr);
    });
}

void copy_bytes(DeviceBytes to, DeviceBytes from, Events* events) {
    if (to.first(from.size()).size() == 0) return;
    issue(events, [&](cl::Event* event) {
        to.allocation()->device->queue().enqueueCopyBuffer(
            from.allocation()->buffer, to.allocation()->buffer, from.offset_bytes(),
            to.offset_bytes(), from.size(), nullptr, event);
    });
}

void copy_bytes(std::span<std::byte> to, std::span<const std::byte> from, Events* /*events*/) {
    if (checked_first(to, from.size()).empty() || to.data() == from.data()) return;
    std::memmove(to.data(), from.data(), from.size());
}

void fill_bytes(DeviceBytes to, std::span<const std::byte> pattern, Events* events) {
    if (to.size() == 0) return;
    const auto fill_range = [](DeviceBytes range, std::span<const std::byte> unit, Events* own) {
        issue(own, [&](cl::Event* event) {
            const cl_int status = clEnqueueFillBuffer(
                range.allocation()->device->queue()(), range.allocation()->buffer(), unit.data(),
                unit.size(), range.offset_bytes(), range.size(), 0, nullptr, &(*event)());
            if (status != CL_SUCCESS) throw cl::Error(status, "clEnqueueFillBuffer");
        });
    };
    const std::size_t size = pattern.size();
    if (std::has_single_bit(size) && size <= 128 && to.offset_bytes() % size == 0)
        return fill_range(to, pattern, events);

    // OpenCL cannot fill with this pattern. Write the first element byte by byte, and then double
    // the filled part until it covers the range.
    for (std::size_t i = 0; i < size; i++)
        fill_range((to + i).first(1), pattern.subspan(i, 1), events);
    for (std::size_t done = size; done < to.size(); done *= 2)
        copy_bytes(to + done, to.first(std::min(done, to.size() - done)), events);
}

}  // namespace coild::pipe
