#pragma once

#include <csignal>
#include <functional>
#include <mutex>
#include <thread>

namespace coild::daemon {

/// Takes SIGTERM, SIGINT and SIGHUP on a thread of its own. They are blocked everywhere else, so
/// they work while the main thread is loading a model, and even if the OpenCL compiler installs its
/// own handlers.
class Signals {
public:
    /// Both are called on the signals' thread.
    struct Actions {
        std::function<void()> stop;
        std::function<void()> reload;
    };

    /// Must be created before any other thread, because threads inherit the signal mask.
    Signals();
    ~Signals();

    /// While a Handler exists, the first SIGTERM or SIGINT calls `stop`. A second one, or one
    /// during start-up, ends the process at once. A SIGHUP during start-up is delivered when the
    /// Handler is created.
    class Handler {
    public:
        Handler(Signals& signals, Actions actions) : signals_(signals) {
            signals_.set_actions(std::move(actions));
        }
        Handler(const Handler&) = delete;
        Handler& operator=(const Handler&) = delete;
        ~Handler() { signals_.set_actions({}); }

    private:
        Signals& signals_;
    };

private:
    void set_actions(Actions actions);
    void watch();

    sigset_t signals_{};
    std::mutex mutex_;
    Actions actions_;
    bool reload_missed_ = false;
    bool closing_ = false;
    std::thread thread_;
};

}  // namespace coild::daemon
