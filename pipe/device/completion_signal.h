#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "pipe/async/coroutine.h"

namespace cl {
class Event;
}

namespace coild::pipe {

/// Wakes a coroutine when a command of an in-order queue ends. The driver's thread does nothing but
/// post to the executor, and not even that once the signal has been destroyed.
class CompletionSignal {
public:
    using Ticket = std::uint64_t;

    explicit CompletionSignal(const Executor& executor);
    CompletionSignal(const CompletionSignal&) = delete;
    CompletionSignal& operator=(const CompletionSignal&) = delete;
    ~CompletionSignal();

    /// Returns the ticket with which to wait for `event`. Call it in the order of the queue.
    Ticket signal_after(cl::Event& event);

    /// Returns false if the deadline came first.
    bool wait(Ticket ticket, std::chrono::steady_clock::time_point deadline, const Yield& yield);

private:
    struct Target;
    std::shared_ptr<Target> target_;
    Executor executor_;
    Signal advanced_;
    Ticket issued_ = 0, completed_ = 0;
};

}  // namespace coild::pipe
