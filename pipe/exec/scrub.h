#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "pipe/device/completion_signal.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {

/// Now and then checks the weights on the device against their checksums, and restores damaged
/// tensors from their files. A pass takes about as long as a cycle with one row.
class Scrubber {
public:
    using Clock = std::chrono::steady_clock;

    struct Outcome {
        bool restored = false;  ///< Then nothing that was computed so far can be trusted.
        std::string fatal;      ///< If not empty, why serving cannot go on.
    };

    /// With an interval of 0 it is never due.
    Scrubber(const Machine& machine, std::chrono::milliseconds interval);

    Clock::time_point due() const { return due_; }
    bool is_due() const { return Clock::now() >= due_; }

    /// Takes its turn behind the queued cycles.
    Outcome run(const Weights& weights, CompletionSignal& completions,
                std::chrono::milliseconds timeout, const Yield& yield);

    std::uint64_t runs() const { return runs_; }
    std::uint64_t restored_tensors() const { return restored_tensors_; }

private:
    void schedule();
    std::vector<BufferId> find_damage(const Weights& weights, CompletionSignal& completions,
                                      Clock::time_point deadline, const Yield& yield);

    const Machine& machine_;
    std::chrono::milliseconds interval_;
    Clock::time_point due_;
    std::uint64_t runs_ = 0, restored_tensors_ = 0;
    // The device may write these after a failure, so they outlast a pass.
    DeviceMemory log_;
    std::vector<kernels::Checksum> sums_;
};

}  // namespace coild::pipe
