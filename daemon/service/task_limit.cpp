#include "daemon/service/task_limit.h"

#include <fmt/core.h>

#include "daemon/schema/error.h"

namespace coild::daemon {

TaskLimit::Reservation TaskLimit::reserve(std::uint32_t tasks, std::uint32_t capacity) {
    if (tasks > capacity) {
        throw RequestError(errors::invalid_request,
                           fmt::format("\"n\" is {}, but this daemon holds at most {} tasks "
                                       "(max_tasks and max_queue). Ask for fewer choices.",
                                       tasks, capacity),
                           "n");
    }
    if (reserved_ + tasks > capacity) {
        throw RequestError(errors::overloaded,
                           fmt::format("The daemon has {} tasks and room for {} (max_tasks and "
                                       "max_queue). Try again later.",
                                       reserved_, capacity));
    }
    return {*this, tasks};
}

}  // namespace coild::daemon
