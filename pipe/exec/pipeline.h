#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "pipe/api/stats.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"
#include "pipe/audit/options.h"

namespace coild::pipe {

class Cycle;
struct Machine;
struct Weights;

struct VersionInfo {
    std::string weights_version, fingerprint;
};

/// The device hangs or keeps failing. It may still write to host memory, so the process must leave
/// without destroying the engine.
class DeviceLost : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Keeps the device's queue full of cycles, and hands out what they bring back. All of it runs on
/// one thread.
class Pipeline {
public:
    /// Called on the pipeline's context. It must not yield or throw, and may call the pipeline.
    using Handler = std::function<void(const TaskOutput&)>;

    Pipeline(Machine& machine, const Executor& executor);
    ~Pipeline();

    /// Returns after stop(), once the queued cycles are back. A fault ends the tasks of its cycle,
    /// and the others are computed again. After a cycle that does not return, or three faults in a
    /// row, or damage to weights that cannot be restored, every task ends and this throws
    /// DeviceLost.
    void run(const Yield& yield);
    void stop();

    /// The queue has no bound; that is the caller's to keep. Throws std::invalid_argument for a
    /// task that breaks the rules in task.h or has nothing to compute.
    TaskId submit(Task task, Handler handler);

    /// The task's handler is not called again. A task that has ended is left alone.
    void cancel(TaskId id);

    /// A paused client's tasks get no more rows, and give up their slots until it is resumed. It is
    /// remembered until then, so resume one that goes away.
    void set_paused(ClientId client, bool paused);

    PipelineStats stats() const;

    /// The version that a task submitted now will run on, to its end.
    const VersionInfo& version() const;
    std::shared_ptr<const Weights> weights() const;
    void set_weights(std::shared_ptr<const Weights> weights);

    /// Audits the cycles that are enqueued from now on. Throws std::invalid_argument for bad
    /// options or if an audit is running, and std::runtime_error if the file cannot be made.
    void start_audit(const AuditOptions& options);

    /// Yields until the file is complete. Both give nothing if no audit is running.
    std::optional<AuditStats> stop_audit(const Yield& yield);
    std::optional<AuditStats> audit_stats() const;

    /// Shows `observer` each sound cycle as it comes back.
    void observe(std::function<void(const Cycle&)> observer);

private:
    struct State;
    std::unique_ptr<State> state_;  // It keeps OpenCL's headers from those who include this one.
};

}  // namespace coild::pipe
