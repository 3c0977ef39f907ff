#pragma once

#include <csignal>
#include <functional>
#include <mutex>
#include <thread>

namespace coild::daemon {

/// Takes SIGTERM and SIGINT on a thread of its own. They are blocked everywhere else, so they work
/// while the main thread is loading a model, and whatever handlers the OpenCL compiler installs.
class StopSignals {
public:
    /// Must be made before any other thread, since threads inherit the blocking.
    StopSignals();
    ~StopSignals();

    /// While this lives, the first signal calls its function, on the signals' thread. Any other
    /// signal ends the process on the spot: one during start-up, or a second one.
    class Handler {
    public:
        Handler(StopSignals& signals, std::function<void()> function) : signals_(signals) {
            signals_.set_handler(std::move(function));
        }
        Handler(const Handler&) = delete;
        Handler& operator=(const Handler&) = delete;
        ~Handler() { signals_.set_handler(nullptr); }

    private:
        StopSignals& signals_;
    };

private:
    void set_handler(std::function<void()> handler);
    void watch();

    sigset_t signals_{};
    std::mutex mutex_;
    std::function<void()> handler_;
    bool closing_ = false;
    std::thread thread_;
};

}  // namespace coild::daemon
