#include "daemon/cli/stop_signals.h"

#include <pthread.h>

#include <cstdlib>
#include <utility>

namespace coild::daemon {

StopSignals::StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::thread([this] { watch(); });
}

StopSignals::~StopSignals() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    pthread_kill(thread_.native_handle(), SIGINT);
    thread_.join();
}

void StopSignals::set_handler(std::function<void()> handler) {
    const std::lock_guard lock(mutex_);
    handler_ = std::move(handler);
}

void StopSignals::watch() {
    for (int signal = 0; sigwait(&signals_, &signal) == 0;) {
        const std::lock_guard lock(mutex_);
        if (closing_) return;
        if (!handler_) std::_Exit(EXIT_SUCCESS);
        std::exchange(handler_, nullptr)();
    }
}

}  // namespace coild::daemon
