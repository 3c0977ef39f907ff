#include "daemon/service/job_lanes.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>

namespace coild::daemon {
namespace {

/// Real prompts stay below this, so they never wait behind another client's megabytes.
constexpr std::size_t huge_input_bytes = std::size_t{256} << 10;

}  // namespace

JobLanes::JobLanes(pipe::WorkerPool& workers, const Limits& limits)
    : limits_(limits),
      ordinary_(workers.make_strand()),
      huge_(workers.make_strand()),
      slow_(workers.make_strand()) {}

void JobLanes::run(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                   RequestHandle* handle) const {
    if (input_bytes <= small_input_bytes) return job();
    run_on_worker(input_bytes, job, yield, handle);
}

void JobLanes::run_on_worker(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                             RequestHandle* handle) const {
    FairLane& lane = lane_for(input_bytes);
    if (!handle) return lane.run(job, yield);
    check_room(input_bytes, *handle);
    lane.run({handle, input_bytes, false}, job, yield);
}

void JobLanes::run_uncounted(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                             RequestHandle& handle) const {
    if (input_bytes <= small_input_bytes) return job();
    lane_for(input_bytes).run({&handle, 0, false}, job, yield);
}

void JobLanes::run_slow(std::size_t input_bytes, const Job& job, const pipe::Yield& yield,
                        RequestHandle& handle) const {
    check_room(input_bytes, handle);
    slow_.run({&handle, input_bytes, true}, job, yield);
}

FairLane& JobLanes::lane_for(std::size_t input_bytes) const {
    return input_bytes > huge_input_bytes ? huge_ : ordinary_;
}

void JobLanes::check_room(std::size_t input_bytes, const RequestHandle& handle) const {
    const pipe::SenderId sender = handle.sender();
    const std::size_t waiting =
        ordinary_.bytes_of(sender) + huge_.bytes_of(sender) + slow_.bytes_of(sender);
    if (waiting != 0 && waiting + input_bytes > limits_.max_waiting_bytes) {
        throw RequestError(errors::too_many_requests,
                           fmt::format("{} bytes of your prompts and constraints are waiting to be "
                                       "prepared, and the limit is {} (max_waiting_bytes).",
                                       waiting, limits_.max_waiting_bytes));
    }
}

std::string JobLanes::write_json(std::size_t values, const std::function<std::string()>& write,
                                 const pipe::Yield& yield) const {
    constexpr std::size_t bytes_per_value = 16;
    std::string text;
    const auto job = [&] { text = write(); };
    run(values * bytes_per_value, job, yield);
    return text;
}

void yield_periodically(std::size_t index, const pipe::Yield& yield) {
    constexpr std::size_t items_per_turn = 32;
    if (index != 0 && index % items_per_turn == 0) boost::asio::post(yield.get_executor(), yield);
}

}  // namespace coild::daemon
