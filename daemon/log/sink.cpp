#include "daemon/log/sink.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace coild::daemon {

void LogSink::sink_it_(const spdlog::details::log_msg& entry) {
    constexpr std::size_t max_unwritten_bytes = 256 << 10;
    flush_();
    if (unwritten_.size() > max_unwritten_bytes) {
        ++dropped_;
        return;
    }
    if (dropped_ > 0) {
        const std::string notice =
            fmt::format("The log was not being read, and {} messages were dropped.",
                        std::exchange(dropped_, 0));
        add({entry.logger_name, spdlog::level::warn, notice});
    }
    add(entry);
    flush_();
}

// The descriptor is shared with other processes, so it cannot be made non-blocking. A pipe that
// polls as writable takes PIPE_BUF bytes without blocking.
void LogSink::flush_() {
    pollfd error_stream{STDERR_FILENO, POLLOUT, 0};
    while (!unwritten_.empty() && poll(&error_stream, 1, 0) > 0) {
        const ssize_t size = write(STDERR_FILENO, unwritten_.data(),
                                   std::min<std::size_t>(unwritten_.size(), PIPE_BUF));
        if (size <= 0) return;
        unwritten_.erase(0, size);
    }
}

void LogSink::add(const spdlog::details::log_msg& entry) {
    spdlog::memory_buf_t line;
    formatter_->format(entry, line);
    unwritten_.append(line.data(), line.size());
}

}  // namespace coild::daemon
