#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "pipe/async/coroutine.h"
#include "pipe/device/completion_signal.h"
#include "pipe/exec/version.h"
#include "pipe/machine/machine.h"
#include "pipe/scheduler/batch.h"

namespace coild::pipe {

/// A cycle's host memory. A retired cycle passes it on, so that the next need not allocate.
struct CycleMemory {
    Batch batch;
    Events events;
    AuditPages audit;
};

/// One pass of a batch through the device.
class Cycle {
public:
    using Time = CompletionSignal::Time;

    /// Enqueues all of the cycle's commands. It never blocks; a failure shows in fault().
    Cycle(Machine& machine, Version& version, const std::shared_ptr<Auditor>& auditor,
          CompletionSignal& completions, CycleMemory memory);

    /// Yields until the control pages are back, and checks them. Returns false if the time ran out,
    /// in which case the device may still write to the cycle's pages.
    bool wait(std::chrono::milliseconds timeout, const Yield& yield);

    /// Why the results cannot be trusted, or empty if they can.
    const std::string& fault() const { return fault_; }
    const CycleResults& results() const { return results_; }
    const Batch& batch() const { return memory_.batch; }
    std::uint32_t number() const { return number_; }

    const Events& events() const { return memory_.events; }

    /// Empty unless the device is profiling.
    const std::vector<TimedLaunch>& timed_launches() const { return timed_; }

    /// When its first command was enqueued, and when its last was seen to end.
    Time started() const { return started_; }
    Time ended() const { return ended_; }

    /// Hands the cycle's log to its auditor, if it has one and every command ran.
    void record_audit(const Scheduler& scheduler) const;

    /// After this the cycle can only be destroyed.
    CycleMemory take_memory();

private:
    void enqueue(Machine& machine);
    std::string find_failed_command() const;
    std::string find_bad_page() const;

    const Layout* layout_;
    CompletionSignal* completions_;
    CycleMemory memory_;
    std::shared_ptr<const Binding> binding_;
    std::uint32_t number_;
    Time started_ = std::chrono::steady_clock::now(), ended_;
    std::vector<TimedLaunch> timed_;
    std::optional<CompletionSignal::Ticket> ticket_;
    CycleResults results_;
    bool ran_ = false;  // Whether every command succeeded.
    std::string fault_;
};

}  // namespace coild::pipe
