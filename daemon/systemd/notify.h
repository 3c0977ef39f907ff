// What the daemon tells systemd, as sd_notify(3) describes. Without NOTIFY_SOCKET it does nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace coild::daemon::systemd {

/// Shows the start-up's slow jobs in the status line, and keeps the start from timing out for as
/// long as they make progress.
class StartProgress {
public:
    void show(std::string_view what, std::uint64_t done, std::uint64_t total);

private:
    std::string what_;
    std::chrono::steady_clock::time_point next_;
};

void notify_ready(std::string_view status);
/// notify_ready() must follow, whether or not the reload succeeds.
void notify_reloading();
/// Extends the unit's TimeoutStopSec to cover the drain.
void notify_stopping(std::chrono::milliseconds drain_timeout);

}  // namespace coild::daemon::systemd
