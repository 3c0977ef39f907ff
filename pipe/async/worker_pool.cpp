#include "pipe/async/worker_pool.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <latch>
#include <tuple>

#include <boost/asio/strand.hpp>

namespace coild::pipe {

AsyncJob::AsyncJob(const Lane& lane, std::function<void()> function, const Executor& executor,
                   std::function<void()> on_done)
    : ended_(executor),
      job_(lane, [this, executor, function = std::move(function), on_done = std::move(on_done)] {
          try {
              function();
          } catch (...) {
              error_ = std::current_exception();
          }
          boost::asio::post(executor, [this, on_done] {
              done_ = true;
              ended_.notify();
              if (on_done) on_done();
          });
      }) {}

void AsyncJob::wait(const Yield& yield) {
    while (!done_) ended_.wait(yield);
    if (error_) std::rethrow_exception(error_);
}

WorkerPool::WorkerPool(std::size_t cpus)
    : threads_(std::clamp<std::size_t>(cpus, 4, 8)),
      pool_(threads_),
      low_pool_(threads_),
      background_(boost::asio::make_strand(low_pool_)) {
    // No thread leaves its job before all have one, so each gets exactly one.
    const auto started = std::make_shared<std::latch>(threads_);
    for (std::size_t i = 0; i < threads_; i++) {
        boost::asio::post(low_pool_, [started] {
            std::ignore = ::nice(7);
            started->count_down();
            started->wait();
        });
    }
    started->wait();
}

Lane WorkerPool::make_strand() {
    return boost::asio::make_strand(pool_);
}

void WorkerPool::run(const Lane& lane, std::function<void()> function, const Yield& yield) {
    AsyncJob(lane, std::move(function), yield.get_executor()).wait(yield);
}

void WorkerPool::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
    std::deque<Job<void>> jobs;
    for (std::size_t index = 0; index < count; index++)
        jobs.emplace_back(lane(), [&body, index] { body(index); });
    for (Job<void>& job : jobs) job.get();
}

}  // namespace coild::pipe
