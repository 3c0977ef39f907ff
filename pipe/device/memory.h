// The owners of memory that the device can reach. Nothing else creates or releases a buffer.
#pragma once

#include <compare>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "pipe/device/device.h"

namespace coild::pipe {

/// A buffer on the device. With shared or managed storage it has a host side too, whose pages cost
/// nothing until they are touched. Moving it leaves pointers into it valid. Its Device must
/// outlive it.
class DeviceMemory {
public:
    /// Memory that every cycle reads from end to end is `dense`, and gets huge pages. Memory that
    /// the host touches while kernels run is `live`; see Device::live_storage().
    enum class Use { sparse, dense, live };

    struct Allocation {
        Allocation(const Device& owner, cl::Buffer created, std::size_t size, std::byte* host_side);
        Allocation(const Allocation&) = delete;
        Allocation& operator=(const Allocation&) = delete;
        ~Allocation();

        const Device* device;
        cl::Buffer buffer;
        std::size_t bytes;
        std::byte* host;  ///< The memory itself if shared, its mirror if managed.
    };

    DeviceMemory() = default;
    DeviceMemory(const Device& device, std::size_t bytes, Use use = Use::sparse);

    /// Wraps a page-aligned host range, which must outlive this. It needs shared storage.
    DeviceMemory(const Device& device, std::span<std::byte> range);

    /// A copy of `content` that only kernels read. Making it does not wait for the queue.
    static DeviceMemory holding(const Device& device, std::span<const std::byte> content);

    const Allocation* allocation() const { return allocation_.get(); }
    std::size_t bytes() const { return allocation_ ? allocation_->bytes : 0; }

private:
    std::unique_ptr<Allocation> allocation_;
};

/// Host memory that the device can transfer to and from directly.
class PinnedMemory {
public:
    PinnedMemory() = default;
    PinnedMemory(const Device& device, std::size_t bytes);

    template <typename T>
    std::span<T> as() const {
        if (!mapping_) return {};
        return {static_cast<T*>(mapping_->data), mapping_->bytes / sizeof(T)};
    }

private:
    struct Mapping {
        Mapping(const Device& device, std::size_t size);
        Mapping(const Mapping&) = delete;
        Mapping& operator=(const Mapping&) = delete;
        ~Mapping();

        cl::CommandQueue queue;
        cl::Buffer buffer;
        std::size_t bytes;
        void* data;
    };
    std::unique_ptr<Mapping> mapping_;
};

/// `size()` elements somewhere in a DeviceMemory. Leaving that range throws std::out_of_range.
template <typename T>
class DevicePtr {
public:
    using value_type = T;

    DevicePtr() = default;
    explicit DevicePtr(const DeviceMemory& memory)
        : allocation_(memory.allocation()), size_(memory.bytes() / sizeof(T)) {}

    const DeviceMemory::Allocation* allocation() const { return allocation_; }
    std::size_t offset_bytes() const { return offset_bytes_; }
    std::size_t size() const { return size_; }

    /// The host's side of these elements; empty with private storage.
    std::span<T> host() const {
        if (allocation_ == nullptr || allocation_->host == nullptr) return {};
        return {reinterpret_cast<T*>(allocation_->host + offset_bytes_), size_};
    }

    DevicePtr first(std::size_t count) const {
        return {allocation_, offset_bytes_, checked(count)};
    }
    DevicePtr operator+(std::size_t count) const {
        return {allocation_, offset_bytes_ + checked(count) * sizeof(T), size_ - count};
    }
    std::ptrdiff_t operator-(const DevicePtr& other) const {
        if (allocation_ != other.allocation_)
            throw std::out_of_range("Device pointers into different buffers have no distance.");
        return static_cast<std::ptrdiff_t>(offset_bytes_ - other.offset_bytes_) /
               static_cast<std::ptrdiff_t>(sizeof(T));
    }

    template <typename U>
    DevicePtr<U> as() const {
        if (offset_bytes_ % alignof(U) != 0)
            throw std::out_of_range("A device pointer is misaligned for its new type.");
        return {allocation_, offset_bytes_, size_ * sizeof(T) / sizeof(U)};
    }

    /// Pointers compare by where they point, whatever their lengths.
    std::strong_ordering operator<=>(const DevicePtr& other) const {
        const auto order = std::compare_three_way{}(allocation_, other.allocation_);
        return std::is_neq(order) ? order : offset_bytes_ <=> other.offset_bytes_;
    }
    bool operator==(const DevicePtr& other) const { return std::is_eq(*this <=> other); }

private:
    template <typename>
    friend class DevicePtr;

    DevicePtr(const DeviceMemory::Allocation* allocation, std::size_t offset_bytes,
              std::size_t size)
        : allocation_(allocation), offset_bytes_(offset_bytes), size_(size) {}

    std::size_t checked(std::size_t count) const {
        if (count > size_) {
            throw std::out_of_range("A device pointer has " + std::to_string(size_) +
                                    " elements, not " + std::to_string(count) + ".");
        }
        return count;
    }

    const DeviceMemory::Allocation* allocation_ = nullptr;
    std::size_t offset_bytes_ = 0;
    std::size_t size_ = 0;
};

using DeviceBytes = DevicePtr<std::byte>;

}  // namespace coild::pipe
