#pragma once

#include <boost/asio/thread_pool.hpp>
#include <functional>

#include "pipe/context.h"

namespace coild::daemon {

/// Threads for host work that would stall the streams. Huge jobs have one to themselves, and on
/// each the jobs run in order.
class Worker {
public:
    explicit Worker(pipe::Executor executor) : executor_(std::move(executor)) {}

    /// Runs `job`, which reads `input_bytes` of input, and passes on what it throws. A small job
    /// runs in place; for a large one, the calling context yields until it is done.
    void run(std::size_t input_bytes, const std::function<void()>& job, const pipe::Yield& yield);

    /// The same, but never in place.
    void run_aside(std::size_t input_bytes, const std::function<void()>& job,
                   const pipe::Yield& yield);

    static constexpr std::size_t small_input_bytes = std::size_t{16} << 10;

private:
    pipe::Executor executor_;
    boost::asio::thread_pool thread_{1};
    boost::asio::thread_pool huge_jobs_thread_{1};
};

}  // namespace coild::daemon
