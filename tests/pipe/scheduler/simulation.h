#pragma once

#include <deque>
#include <map>
#include <set>

#include "tests/pipe/scheduler/simulated_device.h"

namespace coild::tests {

/// Plays the pipeline's part between a Scheduler and a SimulatedDevice. Every step checks the
/// scheduler's promises, and throws std::logic_error with the first that is broken.
class Simulation {
public:
    struct Record {
        pipe::ClientId client = 0;
        pipe::VersionId version = 0;
        Outcome expected;
        std::size_t results = 0;
        pipe::Finish finish = pipe::Finish::none;
        bool held = false, cancelled = false;
        std::uint32_t cached_tokens = 0, rows = 0, logit_rows = 0;

        bool ended() const { return cancelled || finish != pipe::Finish::none; }
    };

    Simulation(const SimulatedLimits& limits, std::size_t depth);

    /// A task that is `held` waits for release(), as one does while its prefix is read from disk.
    pipe::TaskId submit(pipe::Task task, bool held = false);
    void release(pipe::TaskId id);
    void cancel(pipe::TaskId id);
    void set_paused(pipe::ClientId client, bool paused);

    /// Queues one more cycle, if the depth allows it and the scheduler has rows.
    bool enqueue();

    /// Runs the oldest cycle, if there is one, and hands it back.
    enum class Fault { none, not_run, pages_lost };
    void retire(Fault fault = Fault::none);

    /// Keeps the queue full until the task has ended, and returns how many cycles that took.
    std::size_t run_until_end_of(pipe::TaskId id);

    /// Runs a task to its end, and until its last cycle is back.
    const Record& run(pipe::Task task);

    /// Resumes every client, runs every task to its end, and checks that nothing has leaked.
    void finish();

    /// As Pipeline::stop() does, queues no more cycles.
    void stop() { stopped_ = true; }

    /// Call it after stop(), once every task has ended or been cancelled. It hands back the queued
    /// cycles, and checks that nothing has leaked.
    void finish_unloading();

    bool is_paused(pipe::ClientId client) const { return paused_.contains(client); }
    /// Whether a queued cycle names the task.
    bool is_in_flight(pipe::TaskId id) const;

    const Record& record(pipe::TaskId id) const { return records_.at(id); }
    pipe::PipelineStats stats() const { return scheduler_.stats(); }

private:
    void check_batch(const SimulatedCycle& cycle);
    void check_output(const pipe::TaskOutput& output, const pipe::Batch* failed);
    void check_task_count() const;
    void check_nothing_leaked();

    SimulatedLimits limits_;
    std::size_t depth_;
    pipe::StatePool state_;
    pipe::Scheduler scheduler_;
    SimulatedDevice device_;
    std::deque<SimulatedCycle> queue_;
    std::size_t behind_fault_ = 0;  // How many of the queued cycles were queued during a fault.
    std::map<pipe::TaskId, Record> records_;
    std::set<pipe::ClientId> paused_;
    bool stopped_ = false;
};

}  // namespace coild::tests
