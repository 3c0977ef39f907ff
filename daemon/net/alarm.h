#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// Calls a function after a time, without a context of its own. Once it has been cleared, set anew
/// or destroyed, an earlier call does not come even if it was already due.
class Alarm {
public:
    void set(const pipe::Executor& executor, std::chrono::milliseconds delay,
             std::function<void()> ring) {
        timer_ = std::make_shared<boost::asio::steady_timer>(executor, delay);
        timer_->async_wait([timer = std::weak_ptr(timer_),
                            ring = std::move(ring)](const boost::system::error_code& /*error*/) {
            if (!timer.expired()) ring();
        });
    }

    void clear() { timer_.reset(); }

private:
    std::shared_ptr<boost::asio::steady_timer> timer_;
};

}  // namespace coild::daemon
