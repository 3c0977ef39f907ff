#include "daemon/cli/signals.h"

#include <pthread.h>

#include <cstdlib>
#include <utility>

namespace coild::daemon {

Signals::Signals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::thread([this] { watch(); });
}

Signals::~Signals() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    pthread_kill(thread_.native_handle(), SIGINT);
    thread_.join();
}

void Signals::set_actions(Actions actions) {
    // LLVM, which PoCL compiles with, installs handlers for these signals that let the process go
    // on. systemd's watchdog could then not end the daemon.
    for (const int signal : {SIGABRT, SIGQUIT}) std::signal(signal, SIG_DFL);
    const std::lock_guard lock(mutex_);
    actions_ = std::move(actions);
    if (actions_.reload && std::exchange(reload_missed_, false))
        pthread_kill(thread_.native_handle(), SIGHUP);
}

void Signals::watch() {
    for (int signal = 0; sigwait(&signals_, &signal) == 0;) {
        const std::lock_guard lock(mutex_);
        if (closing_) return;
        if (signal != SIGHUP) {
            if (!actions_.stop) std::_Exit(EXIT_SUCCESS);
            std::exchange(actions_, {}).stop();
        } else if (actions_.reload) {
            actions_.reload();
        } else {
            reload_missed_ = true;
        }
    }
}

}  // namespace coild::daemon
