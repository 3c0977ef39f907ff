#include "daemon/systemd/notify.h"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <algorithm>

#include "model/io/utf8.h"

namespace coild::daemon::systemd {
namespace {

using Clock = std::chrono::steady_clock;  // It is CLOCK_MONOTONIC.

constexpr std::chrono::seconds progress_interval{1};
/// Compiling the kernels reports nothing between its start and its end.
constexpr std::chrono::minutes longest_silence{5};
constexpr std::chrono::seconds exit_time{15};

std::int64_t microseconds(Clock::duration time) {
    return std::chrono::duration_cast<std::chrono::microseconds>(time).count();
}

/// The status holds names that users chose, and a line end in one would begin another assignment.
void notify(std::string_view assignments, std::string_view status) {
    std::string line = model::repair_utf8(status);
    std::ranges::replace_if(
        line, [](unsigned char byte) { return byte < ' '; }, ' ');
    sd_notify(0, fmt::format("{}\nSTATUS={}", assignments, line).c_str());
}

}  // namespace

void StartProgress::show(std::string_view what, std::uint64_t done, std::uint64_t total) {
    const auto now = Clock::now();
    if (what == what_ && now < next_) return;
    what_ = what;
    next_ = now + progress_interval;
    notify(fmt::format("EXTEND_TIMEOUT_USEC={}", microseconds(longest_silence)),
           total > 1 ? fmt::format("{}: {}%", what, 100 * done / total) : what_);
}

void notify_ready(std::string_view status) {
    notify("READY=1", status);
}

void notify_reloading() {
    notify(fmt::format("RELOADING=1\nMONOTONIC_USEC={}",
                       microseconds(Clock::now().time_since_epoch())),
           "Reloading");
}

void notify_stopping(std::chrono::milliseconds drain_timeout) {
    notify(
        fmt::format("STOPPING=1\nEXTEND_TIMEOUT_USEC={}", microseconds(drain_timeout + exit_time)),
        "Finishing the running requests");
}

}  // namespace coild::daemon::systemd
