#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// Calls a function after a delay, without needing a coroutine. Unlike with Asio's own timer, a
/// function that is already due is not called once the timer is cancelled, restarted or destroyed.
class Timer {
public:
    void start(const pipe::Executor& executor, std::chrono::milliseconds delay,
               std::function<void()> on_expiry) {
        timer_ = std::make_shared<boost::asio::steady_timer>(executor, delay);
        timer_->async_wait([timer = std::weak_ptr(timer_), on_expiry = std::move(on_expiry)](
                               const boost::system::error_code& /*error*/) {
            if (!timer.expired()) on_expiry();
        });
    }

    void cancel() { timer_.reset(); }

private:
    std::shared_ptr<boost::asio::steady_timer> timer_;
};

}  // namespace coild::daemon
