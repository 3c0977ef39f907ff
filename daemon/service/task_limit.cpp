#include "daemon/service/task_limit.h"

#include <fmt/core.h>

#include "daemon/schema/error.h"

namespace coild::daemon {

TaskLimit::Reservation::Reservation(TaskLimit& limit, pipe::SenderId sender, std::uint32_t tasks)
    : limit_(&limit), sender_(sender), tasks_(tasks) {
    limit.held_[sender] += tasks;
    limit.total_ += tasks;
}

TaskLimit::Reservation::~Reservation() {
    if (limit_ == nullptr) return;
    limit_->total_ -= tasks_;
    if ((limit_->held_.at(sender_) -= tasks_) == 0) limit_->held_.erase(sender_);
}

bool TaskLimit::has_room(pipe::SenderId sender, std::uint32_t tasks, std::uint32_t max_tasks,
                         std::uint32_t max_queue) const {
    const auto held = held_.find(sender);
    const bool is_modest = (held == held_.end() ? 0 : held->second) + tasks <= max_queue / 8;
    return total_ + tasks <= max_tasks + max_queue + (is_modest ? max_queue / 2 : 0);
}

TaskLimit::Reservation TaskLimit::reserve(pipe::SenderId sender, std::uint32_t tasks,
                                          std::uint32_t max_tasks, std::uint32_t max_queue) {
    const std::uint32_t capacity = max_tasks + max_queue;
    if (tasks > capacity) {
        throw RequestError(errors::invalid_request,
                           fmt::format("\"n\" is {}, but this daemon holds at most {} tasks "
                                       "(max_tasks and max_queue). Ask for fewer choices.",
                                       tasks, capacity),
                           "n");
    }
    if (!has_room(sender, tasks, max_tasks, max_queue)) {
        throw RequestError(errors::overloaded,
                           fmt::format("The daemon has {} tasks and room for {} (max_tasks and "
                                       "max_queue). Try again later.",
                                       total_, capacity));
    }
    return {*this, sender, tasks};
}

}  // namespace coild::daemon
