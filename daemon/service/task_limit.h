#pragma once

#include <cstdint>
#include <utility>

namespace coild::daemon {

/// Bounds the number of a model's tasks that are running or waiting. The pipeline holds the tasks
/// themselves, in a queue without a bound.
class TaskLimit {
public:
    /// Room for some tasks, which is given back on destruction.
    class Reservation {
    public:
        Reservation(Reservation&& other) noexcept
            : limit_(other.limit_), tasks_(std::exchange(other.tasks_, 0)) {}
        Reservation& operator=(Reservation&&) = delete;
        ~Reservation() { limit_->reserved_ -= tasks_; }

    private:
        friend TaskLimit;
        Reservation(TaskLimit& limit, std::uint32_t tasks) : limit_(&limit), tasks_(tasks) {
            limit.reserved_ += tasks;
        }

        TaskLimit* limit_;
        std::uint32_t tasks_;
    };

    /// Throws RequestError if the total would pass `capacity`. A reload may lower the capacity, and
    /// that leaves earlier reservations alone.
    Reservation reserve(std::uint32_t tasks, std::uint32_t capacity);

private:
    std::uint32_t reserved_ = 0;
};

}  // namespace coild::daemon
