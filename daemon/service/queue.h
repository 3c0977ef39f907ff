#pragma once

#include <cstdint>
#include <utility>

namespace coild::daemon {

/// Bounds how many tasks are running or waiting. The pipeline holds the tasks themselves.
class Queue {
public:
    /// Room for some tasks, given back on destruction.
    class BufferViews {
    public:
        BufferViews(BufferViews&& other) noexcept
            : queue_(other.queue_), count_(std::exchange(other.count_, 0)) {}
        BufferViews& operator=(BufferViews&&) = delete;
        ~BufferViews() { queue_->taken_ -= count_; }

    private:
        friend Queue;
        BufferViews(Queue& queue, std::uint32_t count) : queue_(&queue), count_(count) {
            queue.taken_ += count;
        }

        Queue* queue_;
        std::uint32_t count_;
    };

    /// Tasks beyond a lowered capacity keep their places.
    void set_capacity(std::uint32_t capacity) { capacity_ = capacity; }

    /// Throws RequestError if there is no room.
    BufferViews admit(std::uint32_t tasks);

private:
    std::uint32_t capacity_ = 0;
    std::uint32_t taken_ = 0;
};

}  // namespace coild::daemon
