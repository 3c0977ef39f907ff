#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "model/io/text.h"

namespace coild::model {

/// An open regular file. Every failure throws with the file's path and the system's reason.
class File {
public:
    enum class Mode {
        read,
        append,  ///< It also allows reading, and creates a missing file.
    };

    explicit File(std::filesystem::path path, Mode mode = Mode::read);
    File(File&& other) noexcept;
    File& operator=(File&& other) noexcept;
    ~File();

    const std::filesystem::path& path() const { return path_; }
    int descriptor() const { return descriptor_; }
    std::uint64_t size() const;

    /// Fills all of `out`. It keeps no position, so several threads may read at once.
    void read(std::uint64_t offset, std::span<std::byte> out) const;

    /// Whether nothing has written to the file since it was opened. A rename does not count.
    bool is_unchanged() const;
    void require_unchanged() const;

    void append(std::string_view bytes);
    void clear();

    /// Returns once what was written is on the disk.
    void sync();

    /// Takes an advisory lock, which lasts until the file is closed. Returns false if the lock is
    /// already held.
    bool try_lock();

private:
    [[noreturn]] void fail_to(std::string_view action, int error) const;

    std::filesystem::path path_;
    int descriptor_ = -1;
    std::array<std::int64_t, 3> stamp_{};  ///< Its size and modification time when it was opened.
};

/// Reads a whole file and removes its byte order mark. A file larger than `max_bytes` is refused
/// before it is read.
std::string read_text_file(const std::filesystem::path& path, std::uint64_t max_bytes);

}  // namespace coild::model
