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

/// A cycle's host memory, which passes from one cycle to the next so that none is allocated.
struct CycleMemory {
    Batch batch;
    Events events;
    AuditPages audit;
};

/// One pass of a batch through the device.
class Cycle {
public:
    /// Enqueues all of the cycle's commands. It never blocks; a failure shows in fault().
    Cycle(Machine& machine, Version& version, const std::shared_ptr<Auditor>& auditor,
          CompletionSignal& completions, CycleMemory memory);

    /// Yields until the control pages are back, and checks them. Returns false if the time ran out,
    /// in which case the device may still write to the cycle's pages.
    bool wait(std::chrono::milliseconds timeout, const Yield& yield);

    /// Empty unless the results cannot be trusted.
    const std::string& fault() const { return fault_; }
    const CycleResults& results() const { return results_; }
    const Batch& batch() const { return memory_.batch; }
    std::uint32_t number() const { return number_; }

    /// Every command's event, and those of the plan's launches alone.
    const Events& events() const { return memory_.events; }
    std::span<const cl::Event> launch_events() const {
        return std::span(memory_.events).subspan(first_launch_, launch_count_);
    }

    /// Hands the cycle's log to its auditor, if it has one and every command ran.
    void record_audit(const Scheduler& scheduler) const;

    CycleMemory recycle() &&;

private:
    void enqueue(Machine& machine);
    std::string find_failed_command() const;
    std::string find_bad_page() const;

    const Layout* layout_;
    CompletionSignal* completions_;
    CycleMemory memory_;
    std::shared_ptr<const Binding> binding_;
    std::uint32_t number_;
    std::size_t first_launch_ = 0, launch_count_ = 0;
    std::optional<CompletionSignal::Ticket> ticket_;
    CycleResults results_;
    bool ran_ = false;
    std::string fault_;
};

}  // namespace coild::pipe
