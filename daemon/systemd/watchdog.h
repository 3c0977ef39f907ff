#pragma once

#include "daemon/service/service.h"

namespace coild::daemon::systemd {

/// Notifies systemd's watchdog, if the unit has one, as long as every pipeline is either idle or
/// completing cycles. It runs on the serving thread, so the notifications also stop if that is
/// stuck.
class Watchdog {
public:
    Watchdog(const Service& service, const pipe::Executor& executor);

    /// Ends the watchdog's coroutine. The watchdog must outlive it.
    void stop();

private:
    void run(std::chrono::microseconds interval, const pipe::Yield& yield);

    const Service& service_;
    pipe::Signal woken_;
    bool stopped_ = false;
};

}  // namespace coild::daemon::systemd
