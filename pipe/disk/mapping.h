#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "model/io/file.h"
#include "pipe/disk/bus_guard.h"

namespace coild::pipe {

/// A range of a file in memory, on huge pages where the file system has them. Its pages are those
/// of the page cache, which every process shares, until one is written: the change then goes to a
/// copy of that page, and never to the file.
class Mapping {
public:
    static constexpr std::size_t huge_bytes = std::size_t{2} << 20;

    /// Reads the range in, so that a disk error is thrown here. `file` must outlive the mapping.
    Mapping(const model::File& file, std::uint64_t offset, std::size_t bytes);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    std::span<std::byte> bytes() const { return bytes_; }

    /// The same range, extended back to the start of its first page.
    std::span<std::byte> pages() const;

    const model::File& file() const { return file_; }

    /// False once the file has been written to or cut short, or a page could not be read. Whatever
    /// was read from the mapping before a call that returns true was the file's original content.
    bool is_intact() const { return !guard_->has_faulted() && file_.is_unchanged(); }

private:
    const model::File& file_;
    std::span<std::byte> whole_;
    std::span<std::byte> bytes_;
    std::optional<BusGuard> guard_;
};

}  // namespace coild::pipe
