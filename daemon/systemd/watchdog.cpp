#include "daemon/systemd/watchdog.h"

#include <systemd/sd-daemon.h>

namespace coild::daemon::systemd {

Watchdog::Watchdog(const Service& service, const pipe::Executor& executor)
    : service_(service), woken_(executor) {
    std::uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0) return;
    // A notification is skipped whenever one cycle spans a whole interval, so there are four
    // intervals in a timeout instead of the usual two.
    const std::chrono::microseconds interval(timeout_us / 4);
    pipe::spawn(executor, [this, interval](const pipe::Yield& yield) { run(interval, yield); });
}

void Watchdog::stop() {
    stopped_ = true;
    woken_.notify();
}

void Watchdog::run(std::chrono::microseconds interval, const pipe::Yield& yield) {
    std::map<std::string, std::uint64_t> cycles_seen;  // By model.
    while (!stopped_) {
        bool healthy = true;
        for (const auto& model : service_.models().loaded()) {
            const pipe::PipelineStats stats = model->pipeline().stats();
            const std::uint64_t before = std::exchange(cycles_seen[model->name()], stats.cycles);
            if (stats.cycles_queued > 0 && stats.cycles == before) healthy = false;
        }
        if (healthy) sd_notify(0, "WATCHDOG=1");
        woken_.wait_until(std::chrono::steady_clock::now() + interval, yield);
    }
}

}  // namespace coild::daemon::systemd
