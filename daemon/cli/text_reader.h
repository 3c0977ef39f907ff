#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

namespace coild::daemon {

/// Reads a text file of any size in pieces. It drops a byte order mark and the last line's ending,
/// and turns CRLF into LF, so the text does not depend on which editor saved it.
class TextReader {
public:
    /// "-" is standard input. Throws std::runtime_error, here and in next().
    explicit TextReader(const std::string& path, std::size_t piece_bytes = std::size_t{16} << 10);

    /// The next piece, or an empty one at the end. Pieces are cut between words where there are
    /// any, so that no tokenizer needs more than the last word of one to go on with the next.
    std::string next();

    /// All that is left. It throws if that is more than `max_bytes`, which is max_line_bytes.
    std::string rest(std::uint64_t max_bytes);

    /// The size of the file, or 0 if that is unknown.
    std::uint64_t file_bytes() const { return file_bytes_; }

private:
    void fill(std::size_t bytes);
    void check_utf8(const std::string& piece);

    std::string name_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
    std::size_t piece_bytes_;
    std::uint64_t file_bytes_ = 0;
    std::uint64_t bytes_read_ = 0;
    std::uint64_t line_ = 1;  ///< Where the next piece starts.
    std::string text_;
    bool ended_ = false;
};

}  // namespace coild::daemon
