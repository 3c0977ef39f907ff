#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace coild::pipe {

/// A file that takes its name only when it is whole and on the disk. Until then, whatever has that
/// name is untouched, and whoever has the old file open keeps it afterwards. Every failure throws
/// std::runtime_error with the path and the system's reason. What a killed process leaves behind is
/// removed by the next AtomicFile in the same folder.
class AtomicFile {
public:
    explicit AtomicFile(std::filesystem::path path);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile();

    std::uint64_t size() const { return written_bytes_ + pending_.size(); }
    void append(std::string_view bytes);

    /// Writes `start` over the file's first bytes, and gives the file its name.
    void commit(std::string_view start = {});

private:
    void write(std::uint64_t offset, std::string_view bytes) const;
    void check(bool succeeded) const;

    std::filesystem::path path_;
    std::filesystem::path folder_;
    std::filesystem::path partial_;  // Its name until the commit.
    int descriptor_ = -1;
    std::uint64_t written_bytes_ = 0;
    std::string pending_;
};

}  // namespace coild::pipe
