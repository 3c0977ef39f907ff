// Threads for slow host work, so that the thread that serves never does any.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "pipe/async/coroutine.h"

namespace coild::pipe {

/// Where a job is queued: the whole pool, one of its strands, or its threads of low priority.
using Lane = boost::asio::any_io_executor;

/// A function that runs on a worker, for a caller that may block. Destroying a job drops it if it
/// has not begun and waits for it otherwise, so the function may refer to the caller's variables.
template <typename Result>
class Job {
public:
    Job(const Lane& lane, std::function<Result()> function)
        : shared_(std::make_shared<Shared>(std::packaged_task<Result()>(std::move(function)))),
          result_(shared_->task.get_future()) {
        boost::asio::post(lane, [shared = shared_] { shared->run(); });
    }
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job() {
        if (!drop() && result_.valid()) result_.wait();
    }

    /// Returns false if the job has begun. Otherwise it will never run, and has no result.
    bool drop() {
        if (shared_->claimed.test_and_set()) return false;
        result_ = {};
        return true;
    }

    /// Blocks, and returns or throws what the function did. A job that no worker has begun runs on
    /// the calling thread, so jobs can wait for jobs however few threads the pool has.
    Result get() {
        shared_->run();
        return result_.get();
    }

private:
    struct Shared {
        explicit Shared(std::packaged_task<Result()> work) : task(std::move(work)) {}
        void run() {
            if (!claimed.test_and_set()) task();
        }

        std::packaged_task<Result()> task;
        std::atomic_flag claimed;
    };

    std::shared_ptr<Shared> shared_;
    std::future<Result> result_;
};

/// A job for a coroutine that may have to give up on it, because of a deadline for example.
/// The coroutine must either drop the job or wait for it. WorkerPool::run() is the short form for
/// one that only waits.
class AsyncJob {
public:
    /// `on_done` is called on `executor`, which must be the coroutine's.
    AsyncJob(const Lane& lane, std::function<void()> function, const Executor& executor,
             std::function<void()> on_done = {});

    bool done() const { return done_; }

    /// Returns false if the job has begun.
    bool drop() { return job_.drop(); }

    /// Yields until the job is done, and throws what it threw.
    void wait(const Yield& yield);

private:
    Signal ended_;
    bool done_ = false;
    std::exception_ptr error_;
    Job<void> job_;  // Last, because the worker uses the other members.
};

class WorkerPool {
public:
    /// Starts a thread for each CPU, up to 8. There are at least 4, so that a few strands that are
    /// busy with long jobs leave a thread for the rest.
    explicit WorkerPool(std::size_t cpus);

    std::size_t threads() const { return threads_; }

    /// Jobs on this lane run on any free thread.
    Lane lane() { return pool_.get_executor(); }

    /// A new lane whose jobs run one at a time and in order, so they occupy at most one thread.
    Lane make_strand();

    /// Jobs on this lane run in order at a low priority. It is for long work during serving: on a
    /// CPU device, every time slice that such work gets holds up a whole cycle.
    Lane background() { return background_; }

    /// The same priority, but on any of several threads and in any order.
    Lane spare_time() { return low_pool_.get_executor(); }

    /// Yields until `function` has run on `lane`, and throws what it threw.
    static void run(const Lane& lane, std::function<void()> function, const Yield& yield);
    void run(std::function<void()> function, const Yield& yield) {
        run(lane(), std::move(function), yield);
    }

    template <typename Function>
    Job<std::invoke_result_t<Function>> start(Function function) {
        return {lane(), std::move(function)};
    }

    /// Calls `body` for each index below `count`, in parallel, and blocks until all are done. If
    /// calls throw, this throws what the one with the lowest index did.
    void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

private:
    std::size_t threads_;
    boost::asio::thread_pool pool_;
    // Linux lets a thread lower its priority but not raise it again, so these stand apart.
    boost::asio::thread_pool low_pool_;
    Lane background_;
};

}  // namespace coild::pipe
