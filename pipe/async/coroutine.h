// Stackful coroutines on one thread, and the way they wait for each other.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/spawn.hpp>
#include <boost/asio/steady_timer.hpp>

namespace coild::pipe {

using Executor = boost::asio::any_io_executor;
using Yield = boost::asio::yield_context;

/// Runs `body` on a guarded stack of 256 KiB. An exception that escapes it leaves io_context::run.
/// The exception being handled belongs to the thread, so never yield inside a catch block.
void spawn(const Executor& executor, std::function<void(Yield)> body);

/// A condition variable for coroutines. A notification wakes those that are waiting at that moment.
class Signal {
public:
    explicit Signal(const Executor& executor);

    void notify();
    void wait(const Yield& yield);

    /// Returns false if the deadline came first.
    bool wait_until(std::chrono::steady_clock::time_point deadline, const Yield& yield);

private:
    boost::asio::steady_timer timer_;  // It never expires; cancelling it wakes the waiters.
};

}  // namespace coild::pipe
