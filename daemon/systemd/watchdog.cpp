#include "daemon/systemd/watchdog.h"

#include <systemd/sd-daemon.h>

namespace coild::daemon::systemd {

Watchdog::Watchdog(const Service& service, const pipe::Executor& executor)
    : service_(service), woken_(executor) {
    std::uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0) return;
    // A beat is missed whenever a cycle spans it, so there are more than the usual two.
    const std::chrono::microseconds interval(timeout_us / 4);
    pipe::spawn(executor, [this, interval](const pipe::Yield& yield) { run(interval, yield); });
}

void Watchdog::stop() {
    stopped_ = true;
    woken_.notify();
}

void Watchdog::run(std::chrono::microseconds interval, const pipe::Yield& yield) {
    std::uint64_t cycles_back = 0;
    while (!stopped_) {
        const pipe::PipelineStats stats = service_.stats();
        if (stats.cycles_queued == 0 || stats.cycles != cycles_back) sd_notify(0, "WATCHDOG=1");
        cycles_back = stats.cycles;
        woken_.wait_until(std::chrono::steady_clock::now() + interval, yield);
    }
}

}  // namespace coild::daemon::systemd
