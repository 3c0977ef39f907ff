#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "pipe/async/worker_pool.h"

namespace coild::pipe {

/// The files of the disk cache, for all models together. Each is its content and then a hash of
/// that and its name. Beyond `max_bytes`, the least recently used are removed. No failure is an
/// error: a file that cannot be read is a miss, and one that cannot be written is left out.
///
/// has() may be called from any thread. The others block, and belong on lane().
class PrefixStore {
public:
    /// Throws std::runtime_error if the folder cannot be made.
    PrefixStore(std::filesystem::path folder, std::uint64_t max_bytes, Lane lane);

    const Lane& lane() const { return lane_; }
    std::uint64_t max_bytes() const { return max_bytes_; }

    /// What a file with this much content counts for.
    static std::uint64_t disk_bytes(std::uint64_t content_bytes);

    bool has(const std::string& name) const;

    /// Returns false, and removes the file, unless it is intact and has just the size of `out`.
    bool read(const std::string& name, std::span<std::byte> out);
    bool write(const std::string& name, std::span<const std::byte> content);

    /// Marks those of the files that exist as used just now, and the first as the very latest.
    void touch(std::span<const std::string> names);

    void clear();

private:
    struct Entry {
        std::uint64_t bytes;
        std::list<std::string>::iterator place;
    };

    void add(const std::string& name, std::uint64_t bytes);
    void remove(const std::string& name);
    void make_room(std::uint64_t bytes);

    std::filesystem::path folder_;
    std::uint64_t max_bytes_, bytes_ = 0;
    Lane lane_;
    mutable std::mutex mutex_;  // Guards the changes to entries_ against has().
    std::map<std::string, Entry> entries_;
    std::list<std::string> by_use_;  // Oldest first.
};

}  // namespace coild::pipe
