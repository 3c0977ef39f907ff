#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>

#include "pipe/async/coroutine.h"
#include "pipe/device/event_waiter.h"

namespace coild::pipe {

/// Wakes a coroutine when a command ends.
class CompletionSignal {
public:
    using Ticket = std::uint64_t;
    using Time = std::chrono::steady_clock::time_point;

    explicit CompletionSignal(const Executor& executor);
    CompletionSignal(const CompletionSignal&) = delete;
    CompletionSignal& operator=(const CompletionSignal&) = delete;
    ~CompletionSignal();

    /// Flushes the event's queue, and returns the ticket with which to wait for the event. Tickets
    /// complete in the order in which they were given.
    Ticket signal_after(const cl::Event& event);

    /// Returns false if `timeout` passed first.
    bool wait(Ticket ticket, Time::duration timeout, const Yield& yield);

    /// When one of the latest tickets was seen to complete, however busy the executor was.
    Time time_of(Ticket ticket) const { return times_.at(ticket % times_.size()); }

private:
    struct Target;
    std::shared_ptr<Target> target_;
    Executor executor_;
    Signal advanced_;
    Ticket issued_ = 0, completed_ = 0;
    std::array<Time, 128> times_{};
    EventWaiter waiter_;
};

}  // namespace coild::pipe
