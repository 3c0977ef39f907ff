#include "daemon/service/worker.h"

#include <atomic>
#include <boost/asio/post.hpp>
#include <exception>
#include <memory>

namespace coild::daemon {

void Worker::run(std::size_t input_bytes, const Job& job, const pipe::Yield& yield, Call* call) {
    if (input_bytes <= small_input_bytes) return job();
    run_aside(input_bytes, job, yield, call);
}

void Worker::run_aside(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                       Call* call) {
    // Real prompts stay below this, so they never wait behind someone's megabytes.
    constexpr std::size_t huge_input_bytes = std::size_t{256} << 10;
    run_on(input_bytes > huge_input_bytes ? huge_jobs_thread_ : thread_, job, yield, call);
}

void Worker::run_slow(const Job& job, const pipe::Yield& yield, Call* call) {
    run_on(slow_jobs_thread_, job, yield, call);
}

void Worker::run_on(boost::asio::thread_pool& thread, const Job& job, const pipe::Yield& yield,
                    Call* call) {
    if (call) call->check();
    pipe::Signal signal(executor_);
    std::exception_ptr failure;
    bool done = false;
    // The thread claims the job to run it, or this context to drop it and leave.
    const auto claimed = std::make_shared<std::atomic_flag>();
    boost::asio::post(thread, [&, claimed] {
        if (claimed->test_and_set()) return;
        try {
            job();
        } catch (...) {
            failure = std::current_exception();
        }
        boost::asio::post(executor_, [&] {
            done = true;
            signal.notify();
            if (call) call->wake();
        });
    });
    while (call && !done && !call->failed()) call->wait(yield);
    if (call && !claimed->test_and_set()) call->check();
    while (!done) signal.wait(yield);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace coild::daemon
