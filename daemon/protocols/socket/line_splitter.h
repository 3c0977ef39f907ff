#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace coild::daemon {

/// Cuts bytes that arrive in arbitrary pieces into lines, in bounded memory. Lines end in LF or
/// CRLF, and blank ones are skipped.
class LineSplitter {
public:
    struct Line {
        std::string text;
        /// Such a line is reported at once, without its text, and the rest of it is skipped.
        bool too_long = false, no_memory = false;
    };

    explicit LineSplitter(std::size_t max_bytes) : max_bytes_(max_bytes) {}

    /// Consumes `input` up to the end of the next line, or all of it if it completes none.
    std::optional<Line> next(std::string_view& input);

private:
    std::size_t max_bytes_;
    std::string line_;
    bool skipping_ = false;
};

}  // namespace coild::daemon
