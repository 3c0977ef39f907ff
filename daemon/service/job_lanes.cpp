#include "daemon/service/job_lanes.h"

namespace coild::daemon {
namespace {

/// Real prompts stay below this, so they never wait behind another client's megabytes.
constexpr std::size_t huge_input_bytes = std::size_t{256} << 10;

void run_on_lane(const pipe::Lane& lane, const JobLanes::Job& job, const pipe::Yield& yield,
                 RequestHandle* handle) {
    if (!handle) return pipe::WorkerPool::run(lane, job, yield);
    handle->check();
    pipe::AsyncJob queued(lane, job, yield.get_executor(), [handle] { handle->wake(); });
    while (!queued.done() && !handle->failed()) handle->wait(yield);
    if (queued.drop()) handle->check();
    queued.wait(yield);
}

}  // namespace

JobLanes::JobLanes(pipe::WorkerPool& workers)
    : ordinary_(workers.make_strand()),
      huge_(workers.make_strand()),
      slow_(workers.make_strand()) {}

void JobLanes::run(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                   RequestHandle* handle) const {
    if (input_bytes <= small_input_bytes) return job();
    run_on_worker(input_bytes, job, yield, handle);
}

void JobLanes::run_on_worker(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                             RequestHandle* handle) const {
    run_on_lane(input_bytes > huge_input_bytes ? huge_ : ordinary_, job, yield, handle);
}

void JobLanes::run_slow(const Job& job, const pipe::Yield& yield, RequestHandle* handle) const {
    run_on_lane(slow_, job, yield, handle);
}

std::string JobLanes::write_json(std::size_t values, const std::function<std::string()>& write,
                                 const pipe::Yield& yield) const {
    constexpr std::size_t bytes_per_value = 16;
    std::string text;
    const auto job = [&] { text = write(); };
    run(values * bytes_per_value, job, yield);
    return text;
}

}  // namespace coild::daemon
