#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "pipe/api/task.h"

namespace coild::daemon {

/// Bounds the number of a model's tasks that are running or waiting. The pipeline holds the tasks
/// themselves, in a queue without a bound.
class TaskLimit {
public:
    /// Room for some tasks, which is given back on destruction.
    class Reservation {
    public:
        Reservation(Reservation&& other) noexcept
            : limit_(std::exchange(other.limit_, nullptr)),
              sender_(other.sender_),
              tasks_(other.tasks_) {}
        Reservation& operator=(Reservation&&) = delete;
        ~Reservation();

    private:
        friend TaskLimit;
        Reservation(TaskLimit& limit, pipe::SenderId sender, std::uint32_t tasks);

        TaskLimit* limit_;
        pipe::SenderId sender_;
        std::uint32_t tasks_;
    };

    /// Whether the total would stay within `max_tasks` and `max_queue` together. So that no sender
    /// can shut the others out, one that asks for little may go half a queue beyond that.
    bool has_room(pipe::SenderId sender, std::uint32_t tasks, std::uint32_t max_tasks,
                  std::uint32_t max_queue) const;

    /// Throws RequestError unless there is room. A reload may lower `max_queue`, and that leaves
    /// earlier reservations alone.
    Reservation reserve(pipe::SenderId sender, std::uint32_t tasks, std::uint32_t max_tasks,
                        std::uint32_t max_queue);

private:
    std::uint32_t total_ = 0;
    std::map<pipe::SenderId, std::uint32_t> held_;
};

}  // namespace coild::daemon
