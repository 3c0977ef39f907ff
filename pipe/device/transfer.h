// Copying and filling, through the device's queue. Without `events`, a call blocks until it is
// done. With them, it returns at once and appends its command's event, and the host range must be
// left alone until that event is complete. A destination that is too short throws
// std::out_of_range.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "pipe/device/memory.h"

namespace coild::pipe {

void copy_bytes(DeviceBytes to, std::span<const std::byte> from, Events* events);
void copy_bytes(std::span<std::byte> to, DeviceBytes from, Events* events);
void copy_bytes(DeviceBytes to, DeviceBytes from, Events* events);
void copy_bytes(std::span<std::byte> to, std::span<const std::byte> from, Events* events);
void fill_bytes(DeviceBytes to, std::span<const std::byte> pattern, Events* events);

template <typename T>
DeviceBytes bytes_of(DevicePtr<T> range) {
    return range.template as<std::byte>();
}

template <typename T, std::size_t extent>
auto bytes_of(std::span<T, extent> range) {
    using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
    return std::span<Byte>(reinterpret_cast<Byte*>(range.data()), range.size_bytes());
}

/// Copies all of `from` to the start of `to`. Each is a DevicePtr or a std::span. A copy within
/// the host is always done on return, and the ranges of one within the device must not overlap.
template <typename To, typename From>
requires std::is_same_v<typename To::value_type, typename From::value_type>
void copy(To to, From from, Events* events = nullptr) {
    static_assert(std::is_trivially_copyable_v<typename To::value_type>);
    copy_bytes(bytes_of(to), bytes_of(from), events);
}

/// Without this, a call with two ranges of one type would match std::copy equally well.
template <typename Range>
void copy(Range to, Range from, Events* events) {
    static_assert(std::is_trivially_copyable_v<typename Range::value_type>);
    copy_bytes(bytes_of(to), bytes_of(from), events);
}

template <typename T>
void fill(DevicePtr<T> to, const std::type_identity_t<T>& value, Events* events = nullptr) {
    static_assert(std::is_trivially_copyable_v<T>);
    fill_bytes(bytes_of(to), std::as_bytes(std::span(&value, 1)), events);
}

}  // namespace coild::pipe
