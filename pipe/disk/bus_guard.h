#pragma once

#include <atomic>
#include <csignal>
#include <cstddef>
#include <span>

namespace coild::pipe {

/// Reading a mapped page that its file no longer has raises SIGBUS, on whichever thread reads it.
/// While this lasts, the first such read turns all of the range into zeros instead, and is noted.
class BusGuard {
public:
    /// `range` must be whole pages.
    explicit BusGuard(std::span<std::byte> range);
    BusGuard(const BusGuard&) = delete;
    BusGuard& operator=(const BusGuard&) = delete;
    ~BusGuard();

    bool has_faulted() const { return faulted_; }

private:
    static void handle_signal(int signal, siginfo_t* info, void* context);
    bool absorb(const void* address);

    std::span<std::byte> range_;
    std::atomic<bool> faulted_ = false;
    BusGuard* next_ = nullptr;  // All guards form a list.
};

}  // namespace coild::pipe
