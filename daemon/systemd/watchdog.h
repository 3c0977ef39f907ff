#pragma once

#include "daemon/service/service.h"

namespace coild::daemon::systemd {

/// Feeds systemd's watchdog, if the unit has one, while cycles come back or none is queued. It runs
/// on the serving thread, so it also falls silent if that is stuck.
class Watchdog {
public:
    Watchdog(const Service& service, const pipe::Executor& executor);

    /// Lets its context end. It must outlive that.
    void stop();

private:
    void run(std::chrono::microseconds interval, const pipe::Yield& yield);

    const Service& service_;
    pipe::Signal woken_;
    bool stopped_ = false;
};

}  // namespace coild::daemon::systemd
