#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipe/device/completion_signal.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {

/// Periodically checks the weights on the device against their checksums, and restores damaged
/// tensors from their files. A pass takes about as long as a cycle with one row.
class Scrubber {
public:
    using Clock = std::chrono::steady_clock;

    struct Outcome {
        bool restored = false;  ///< If so, all that was computed before may be wrong.
        std::string fatal;      ///< Why serving cannot go on, or empty if it can.
    };

    /// With an interval of 0 it is never due.
    Scrubber(const Machine& machine, std::chrono::milliseconds interval);

    Clock::time_point due() const { return due_; }
    bool is_due() const { return Clock::now() >= due_; }

    /// Enqueues a pass behind the queued cycles, and yields until it is done.
    Outcome run(const Weights& weights, CompletionSignal& completions,
                std::chrono::milliseconds timeout, const Yield& yield);

    std::uint64_t runs() const { return runs_; }
    std::uint64_t restored_tensors() const { return restored_tensors_; }

private:
    void schedule();
    std::vector<BufferId> find_damage(const Stage& stage, const Weights& weights,
                                      CompletionSignal& completions,
                                      std::chrono::milliseconds timeout, const Yield& yield);

    const Machine& machine_;
    std::chrono::milliseconds interval_;
    Clock::time_point due_;
    std::uint64_t runs_ = 0, restored_tensors_ = 0;
    // These are members because the device may still write to them after a pass has failed.
    std::map<const Stage*, DeviceMemory> logs_;
    std::vector<kernels::Checksum> sums_;
};

}  // namespace coild::pipe
