#pragma once

#include <boost/asio/thread_pool.hpp>
#include <functional>

#include "daemon/service/call.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// Threads for host work that would stall the streams. Huge jobs have one to themselves, as do slow
/// ones, and on each the jobs run in order.
class Worker {
public:
    using Job = std::function<void()>;

    explicit Worker(pipe::Executor executor) : executor_(std::move(executor)) {}

    /// Runs `job`, which reads `input_bytes` of input, and passes on what it throws. A small job
    /// runs in place; for a large one, the calling context yields until it is done. If `call` fails
    /// before the job has begun, the job is dropped and the call's error is thrown.
    void run(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
             Call* call = nullptr);

    /// The same, but never in place.
    void run_aside(std::size_t input_bytes, const Job& job, const pipe::Yield& yield, Call* call);

    /// The same for a job that may take long however small its input is.
    void run_slow(const Job& job, const pipe::Yield& yield, Call* call);

    static constexpr std::size_t small_input_bytes = std::size_t{16} << 10;

private:
    void run_on(boost::asio::thread_pool& thread, const Job& job, const pipe::Yield& yield,
                Call* call);

    pipe::Executor executor_;
    boost::asio::thread_pool thread_{1};
    boost::asio::thread_pool huge_jobs_thread_{1};
    boost::asio::thread_pool slow_jobs_thread_{1};
};

}  // namespace coild::daemon
