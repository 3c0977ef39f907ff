#include "daemon/protocols/socket/line_splitter.h"

#include <new>
#include <utility>

#include "pipe/async/memory_reserve.h"

namespace coild::daemon {

std::optional<LineSplitter::Line> LineSplitter::next(std::string_view& input) {
    while (!input.empty()) {
        const std::string_view part = input.substr(0, input.find('\n'));
        const bool line_ends = part.size() < input.size();
        input.remove_prefix(part.size() + (line_ends ? 1 : 0));
        if (skipping_) {
            skipping_ = !line_ends;
            continue;
        }
        try {
            if (!line_.empty()) pipe::require_memory();
            line_ += part;
        } catch (const std::bad_alloc&) {
            std::string().swap(line_);
            skipping_ = !line_ends;
            return Line{.no_memory = true};
        }
        const std::size_t length = line_.size() - (line_.ends_with('\r') ? 1 : 0);
        if (length <= max_bytes_ && !line_ends) break;

        std::string text = std::exchange(line_, {});
        if (length > max_bytes_) {
            skipping_ = !line_ends;
            return Line{.too_long = true};
        }
        text.resize(length);
        if (text.find_first_not_of(" \t\r") != std::string::npos) return Line{std::move(text)};
    }
    return std::nullopt;
}

}  // namespace coild::daemon
