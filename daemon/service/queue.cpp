#include "daemon/service/queue.h"

#include <fmt/core.h>

#include "daemon/schema/error.h"

namespace coild::daemon {

Queue::BufferViews Queue::admit(std::uint32_t tasks) {
    if (tasks > capacity_) {
        throw RequestError(errors::invalid_request,
                           fmt::format("\"n\" is {}, but this daemon holds at most {} tasks "
                                       "(max_tasks and max_queue). Ask for fewer choices.",
                                       tasks, capacity_),
                           "n");
    }
    if (taken_ + tasks > capacity_) {
        throw RequestError(errors::overloaded,
                           fmt::format("The daemon has {} tasks and room for {} (max_tasks and "
                                       "max_queue). Try again later.",
                                       taken_, capacity_));
    }
    return {*this, tasks};
}

}  // namespace coild::daemon
