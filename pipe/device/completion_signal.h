#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "pipe/async/coroutine.h"

namespace cl {
class Event;
}

namespace coild::pipe {

/// Wakes a context when commands of an in-order queue end. The driver's thread only posts to the
/// executor, and not even that once the doorbell is gone.
class CompletionSignal {
public:
    using Ticket = std::uint64_t;

    explicit CompletionSignal(const Executor& executor);
    CompletionSignal(const CompletionSignal&) = delete;
    CompletionSignal& operator=(const CompletionSignal&) = delete;
    ~CompletionSignal();

    Ticket signal_after(cl::Event& event);

    /// Returns false if the deadline came first.
    bool wait(Ticket ticket, std::chrono::steady_clock::time_point deadline, const Yield& yield);

private:
    struct Wire;
    std::shared_ptr<Wire> wire_;
    Executor executor_;
    Signal rang_;
    Ticket issued_ = 0, rung_ = 0;
};

}  // namespace coild::pipe
