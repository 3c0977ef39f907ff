#include "daemon/service/worker.h"

#include <boost/asio/post.hpp>
#include <exception>

namespace coild::daemon {

void Worker::run(std::size_t input_bytes, const std::function<void()>& job,
                 const pipe::Yield& yield) {
    if (input_bytes <= small_input_bytes) return job();
    run_aside(input_bytes, job, yield);
}

void Worker::run_aside(std::size_t input_bytes, const std::function<void()>& job,
                       const pipe::Yield& yield) {
    // Real prompts stay below this, so they never wait behind someone's megabytes.
    constexpr std::size_t huge_input_bytes = std::size_t{256} << 10;

    pipe::Signal signal(executor_);
    std::exception_ptr failure;
    bool done = false;
    boost::asio::post(input_bytes > huge_input_bytes ? huge_jobs_thread_ : thread_, [&] {
        try {
            job();
        } catch (...) {
            failure = std::current_exception();
        }
        boost::asio::post(executor_, [&] {
            done = true;
            signal.notify();
        });
    });
    while (!done) signal.wait(yield);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace coild::daemon
