#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "daemon/service/fair_lane.h"
#include "daemon/service/limits.h"

namespace coild::daemon {

/// Moves a request's host work, such as parsing or tokenizing, off the serving thread. Ordinary,
/// huge and slow jobs each have a strand of the worker pool, so one kind never waits behind
/// another.
///
/// Every member yields until `job` is done, and throws what it threw. If the request of `handle`
/// fails before the job has begun, the job is dropped and the request's error is thrown. A sender's
/// waiting jobs count against `max_waiting_bytes`.
class JobLanes {
public:
    using Job = std::function<void()>;

    /// A job with no more input than this is too short to be worth handing to another thread.
    static constexpr std::size_t small_input_bytes = std::size_t{16} << 10;

    JobLanes(pipe::WorkerPool& workers, const Limits& limits);

    /// For a job whose time follows the size of its input. A small one runs on the calling thread.
    void run(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
             RequestHandle* handle = nullptr) const;

    /// The same, but even a small job goes to a worker.
    void run_on_worker(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                       RequestHandle* handle) const;

    /// Like run(), but the job never counts against `max_waiting_bytes`, so it is never refused.
    void run_uncounted(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                       RequestHandle& handle) const;

    /// For a job that may take long however small its input is. It is also dropped if the request
    /// is cancelled before its turn.
    void run_slow(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                  RequestHandle& handle) const;

    /// Returns the text from `write`, which builds a reply with about this many values.
    std::string write_json(std::size_t values, const std::function<std::string()>& write,
                           const pipe::Yield& yield) const;

private:
    FairLane& lane_for(std::size_t input_bytes) const;

    /// Throws if the request's sender has too many bytes waiting.
    void check_room(std::size_t input_bytes, const RequestHandle& handle) const;

    const Limits& limits_;
    mutable FairLane ordinary_, huge_, slow_;
};

/// Call this before each item of a long loop on the serving thread. Every few items, it lets the
/// other coroutines run, so that streams do not stall.
void yield_periodically(std::size_t index, const pipe::Yield& yield);

}  // namespace coild::daemon
