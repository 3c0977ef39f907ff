#pragma once

#include <spdlog/sinks/base_sink.h>

#include <mutex>
#include <string>

namespace coild::daemon {

/// Writes to standard error only as much as it takes at once, so that a reader that has stalled
/// cannot stall the daemon. The rest is written with the next message. If too much is waiting, new
/// messages are dropped and counted.
class LogSink final : public spdlog::sinks::base_sink<std::mutex> {
private:
    void sink_it_(const spdlog::details::log_msg& entry) override;
    void flush_() override;
    void add(const spdlog::details::log_msg& entry);

    std::string unwritten_;
    std::size_t dropped_ = 0;
};

}  // namespace coild::daemon
