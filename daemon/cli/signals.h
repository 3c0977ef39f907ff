#pragma once

#include <csignal>
#include <functional>
#include <mutex>
#include <thread>

namespace coild::daemon {

/// Takes SIGTERM, SIGINT and SIGHUP on a thread of its own. They are blocked everywhere else, so
/// they work while the main thread is loading a model, and whatever handlers the OpenCL compiler
/// installs.
class Signals {
public:
    /// Both are called on the signals' thread.
    struct Actions {
        std::function<void()> stop;
        std::function<void()> reload;
    };

    /// Must be made before any other thread, since threads inherit the blocking.
    Signals();
    ~Signals();

    /// While this lives, the first SIGTERM or SIGINT calls `stop`. Any other ends the process on
    /// the spot: one during start-up, or a second one. A SIGHUP during start-up is kept for this.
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
