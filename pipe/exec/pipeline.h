#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "pipe/api/stats.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"
#include "pipe/audit/options.h"
#include "pipe/device/completion_signal.h"
#include "pipe/exec/device_lost.h"
#include "pipe/scheduler/scheduler.h"
#include "pipe/state/state_pool.h"

namespace coild::pipe {

// These are only declared, to keep OpenCL's headers from those who include this one.
class Auditor;
class Cycle;
class DiskCache;
class Mapping;
class PrefixStore;
class StoredPrefix;
class Scrubber;
class Version;
struct CycleMemory;
struct Machine;
struct Weights;

struct VersionInfo {
    std::string weights_version, fingerprint;
};

/// Keeps the device's queue full of cycles, and hands out what they bring back. All of it runs on
/// one thread, and a machine can serve only one running pipeline at a time.
class Pipeline {
public:
    /// Called on the pipeline's coroutine. It may call the pipeline, but must not yield or throw.
    using Handler = std::function<void(const TaskOutput&)>;

    /// With a `store`, prompts are kept on the disk too.
    Pipeline(Machine& machine, const Executor& executor, std::shared_ptr<PrefixStore> store = {});
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;
    ~Pipeline();

    /// Returns after stop(), once the queued cycles are back. A fault ends the tasks of its cycle,
    /// and the others are recomputed. Every task ends, and this throws DeviceLost, after a cycle
    /// that does not return, three faults in a row, or damage to weights that cannot be restored.
    void run(const Yield& yield);
    void stop();

    /// The caller must bound the number of waiting tasks. Throws std::invalid_argument for a task
    /// that breaks the rules in task.h or has nothing to compute.
    TaskId submit(Task task, Handler handler);

    /// The task's handler is not called again. Cancelling a task that has ended does nothing.
    void cancel(TaskId id);

    /// A paused client's tasks are preempted, and wait until it is resumed. The pipeline remembers
    /// a paused client until then, so resume one that disconnects.
    void set_paused(ClientId client, bool paused);

    PipelineStats stats() const;

    /// The current version of the weights. A task keeps the one that was current at its submission.
    /// An adapter, by its number, counts as a part of the weights.
    VersionInfo version(std::uint32_t adapter = 0) const;
    std::shared_ptr<const Weights> weights() const;
    void set_weights(std::shared_ptr<const Weights> weights);

    /// The path of a file that the device uses in place and that has been changed, if there is one.
    /// Every task fails from then on, and only loading the model again helps.
    std::optional<std::string> changed_file() const;

    /// Audits the cycles that are enqueued from now on. Throws std::invalid_argument for bad
    /// options or if an audit is running, and std::runtime_error if the file cannot be made.
    void start_audit(const AuditOptions& options);

    /// Yields until the file is complete. Both return nothing if no audit is running.
    std::optional<AuditStats> stop_audit(const Yield& yield);
    std::optional<AuditStats> audit_stats() const;

    /// Calls `observer` with each cycle that comes back without a fault.
    void observe(std::function<void(const Cycle&)> observer);

private:
    struct Submitted {
        Handler handler;
        std::shared_ptr<Version> version;
        std::shared_ptr<StoredPrefix> unsaved;  ///< Its prompt, until the disk cache is offered it.
    };

    void enqueue_cycle();
    void wait_for_work(const Yield& yield);
    void wait_for(Cycle& cycle, const Yield& yield);
    void retire(Cycle& cycle);
    void count_fault(const Cycle& cycle);
    void count_device_time(const Cycle& cycle);
    void deliver(const TaskOutput& output);
    void scrub(const Yield& yield);
    [[noreturn]] void lose_device(const std::string& fault);

    Machine& machine_;
    StatePool state_;
    Scheduler scheduler_;
    std::map<TaskId, std::shared_ptr<Submitted>> tasks_;
    Signal work_arrived_;
    bool stopping_ = false;

    CompletionSignal completions_;
    std::unique_ptr<Scrubber> scrubber_;
    std::unique_ptr<DiskCache> disk_;  // Null if there is none.
    std::shared_ptr<Auditor> auditor_;
    std::function<void(const Cycle&)> observer_;

    std::shared_ptr<Version> current_;
    VersionInfo current_info_;
    std::vector<std::weak_ptr<Version>> versions_;
    std::set<std::weak_ptr<const Mapping>, std::owner_less<>> mappings_;

    std::list<Cycle> cycles_;             // In flight, oldest first.
    std::unique_ptr<CycleMemory> spare_;  // The next cycle's.
    std::vector<TaskOutput> outputs_;     // Scratch for retire().

    int faults_in_a_row_ = 0;
    std::uint32_t newest_at_fault_ = 0;  // The newest queued cycle when a fault was last counted.
    std::chrono::duration<double> busy_{}, idle_{};
    std::optional<CompletionSignal::Time> last_end_;
};

}  // namespace coild::pipe
