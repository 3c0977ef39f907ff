#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/io/file.h"

namespace coild::pipe {

/// A range of a file in memory, on huge pages where the file system has them. Its pages are those
/// of the page cache, which every process shares, until one is written: the change then goes to a
/// copy of that page, and never to the file.
class Mapping {
public:
    static constexpr std::size_t huge_bytes = std::size_t{2} << 20;

    /// Reads the range in, so that a disk error is thrown here rather than raised as SIGBUS.
    Mapping(const model::File& file, std::uint64_t offset, std::size_t bytes);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    std::span<std::byte> bytes() const { return bytes_; }

    /// The same range, extended back to the start of its first page.
    std::span<std::byte> pages() const;

private:
    std::span<std::byte> whole_;
    std::span<std::byte> bytes_;
};

}  // namespace coild::pipe
