#include "pipe/exec/pipeline.h"

#include <algorithm>
#include <deque>
#include <map>

#include <spdlog/spdlog.h>

#include "pipe/exec/cycle.h"
#include "pipe/exec/scrub.h"
#include "pipe/machine/options_page.h"
#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {

struct Pipeline::State {
    static constexpr int max_faults_in_a_row = 3;

    struct Running {
        Handler handler;
        std::shared_ptr<Version> version;
    };

    State(Machine& served, const Executor& executor)
        : machine(served),
          timeout(served.options.cycle_timeout),
          scheduler({machine.layout.max_tasks, machine.layout.max_rows,
                     machine.layout.max_logit_rows, machine.layout.kv_blocks,
                     served.options.speculation}),
          completions(executor),
          work_arrived(executor),
          scrubber(machine, served.options.scrub_interval) {}

    void run(const Yield& yield) {
        while (!stopping || !cycles.empty()) {
            if (!stopping && scrubber.is_due()) scrub(yield);
            // Making a cycle enqueues its commands, and never blocks.
            while (!stopping && cycles.size() < machine.layout.depth &&
                   scheduler.next_batch(spare.batch))
                cycles.emplace_back(machine, version_of(spare.batch), auditor, completions,
                                    std::move(spare));
            if (cycles.empty()) {
                last_end_ns.reset();
                if (!stopping) work_arrived.wait_until(scrubber.due(), yield);
                continue;
            }
            if (!cycles.front().wait(timeout, yield))
                give_up(fmt::format("cycle {} did not return within {} ms", cycles.front().number(),
                                    timeout.count()));
            retire(cycles.front());
            spare = std::move(cycles.front()).recycle();
            cycles.pop_front();
        }
    }

    Version& version_of(const Batch& batch) { return *tasks.at(batch.front().id)->version; }

    void scrub(const Yield& yield) {
        const std::shared_ptr<const Weights> weights = current->weights();
        const Scrubber::Outcome outcome =
            scrubber.run(*weights, completions, timeout * (std::ssize(cycles) + 1), yield);
        if (!outcome.fatal.empty()) give_up(outcome.fatal);
        if (outcome.restored) scheduler.distrust_cache();
    }

    void retire(const Cycle& cycle) {
        outputs.clear();
        cycle.record_audit(scheduler);
        if (cycle.fault().empty()) {
            faults_in_a_row = 0;
            account_time(cycle);
            if (observer) observer(cycle);
            scheduler.retire(cycle.batch(), cycle.results(), outputs);
        } else {
            spdlog::error("Device fault: {}.", cycle.fault());
            // Cycles that were already queued behind a fault may fail with it, and count as one.
            if (faults_in_a_row == 0 ||
                static_cast<std::int32_t>(cycle.number() - last_before_fault) > 0) {
                last_before_fault = machine.cycles;
                if (++faults_in_a_row == max_faults_in_a_row) give_up(cycle.fault());
            }
            scheduler.fail(cycle.batch(), cycle.fault(), outputs);
        }
        for (const TaskOutput& output : outputs) deliver(output);
    }

    void deliver(const TaskOutput& output) {
        const auto found = tasks.find(output.id);
        if (found == tasks.end()) return;
        const std::shared_ptr<Running> task = found->second;  // It may cancel its own task.
        if (output.finish != Finish::none) tasks.erase(found);
        task->handler(output);
    }

    [[noreturn]] void give_up(const std::string& fault) {
        while (!tasks.empty()) deliver({tasks.begin()->first, {}, Finish::device_fault, 0, fault});
        throw DeviceLost("The device is lost: " + fault + ".");
    }

    void account_time(const Cycle& cycle) {
        cl_ulong start_ns = 0, end_ns = 0;
        if (clGetEventProfilingInfo(cycle.launch_events().front()(), CL_PROFILING_COMMAND_START,
                                    sizeof start_ns, &start_ns, nullptr) != CL_SUCCESS ||
            clGetEventProfilingInfo(cycle.launch_events().back()(), CL_PROFILING_COMMAND_END,
                                    sizeof end_ns, &end_ns, nullptr) != CL_SUCCESS)
            return;
        busy_ns += end_ns - start_ns;
        if (last_end_ns && start_ns > *last_end_ns) idle_ns += start_ns - *last_end_ns;
        last_end_ns = end_ns;
    }

    Machine& machine;
    std::chrono::milliseconds timeout;
    Scheduler scheduler;
    CompletionSignal completions;
    Signal work_arrived;
    Scrubber scrubber;
    std::shared_ptr<Version> current;
    VersionInfo current_info;
    std::vector<std::weak_ptr<Version>> versions;
    std::shared_ptr<Auditor> auditor;
    std::deque<Cycle> cycles;
    CycleMemory spare;
    std::map<TaskId, std::shared_ptr<Running>> tasks;
    std::vector<TaskOutput> outputs;
    std::function<void(const Cycle&)> observer;
    bool stopping = false;
    int faults_in_a_row = 0;
    std::uint32_t last_before_fault = 0;
    std::optional<cl_ulong> last_end_ns;
    cl_ulong busy_ns = 0, idle_ns = 0;
};

Pipeline::Pipeline(Machine& machine, const Executor& executor)
    : state_(std::make_unique<State>(machine, executor)) {
    set_weights(machine.weights);
}

Pipeline::~Pipeline() = default;

void Pipeline::run(const Yield& yield) {
    state_->run(yield);
}

void Pipeline::stop() {
    state_->stopping = true;
    state_->work_arrived.notify();
}

TaskId Pipeline::submit(Task task, Handler handler) {
    const model::Shape& shape = state_->machine.layout.shape;
    check_task(task, shape.context, shape.vocabulary);
    const TaskId id = state_->scheduler.submit(std::move(task), state_->current->id());
    state_->tasks.emplace(
        id, std::make_shared<State::Running>(State::Running{std::move(handler), state_->current}));
    state_->work_arrived.notify();
    return id;
}

void Pipeline::cancel(TaskId id) {
    state_->tasks.erase(id);
    state_->scheduler.cancel(id);
    state_->work_arrived.notify();
}

void Pipeline::set_paused(ClientId client, bool paused) {
    state_->scheduler.set_paused(client, paused);
    state_->work_arrived.notify();
}

PipelineStats Pipeline::stats() const {
    PipelineStats stats = state_->scheduler.stats();
    stats.cycles_queued = static_cast<std::uint32_t>(state_->cycles.size());
    stats.weight_versions = static_cast<std::uint32_t>(std::ranges::count_if(
        state_->versions, [](const auto& version) { return !version.expired(); }));
    stats.scrubs = state_->scrubber.runs();
    stats.restored_tensors = state_->scrubber.restored_tensors();
    stats.busy_seconds = static_cast<double>(state_->busy_ns) * 1e-9;
    stats.idle_seconds = static_cast<double>(state_->idle_ns) * 1e-9;
    return stats;
}

const VersionInfo& Pipeline::version() const {
    return state_->current_info;
}

std::shared_ptr<const Weights> Pipeline::weights() const {
    return state_->current->weights();
}

void Pipeline::set_weights(std::shared_ptr<const Weights> weights) {
    const std::string name = weights->version();
    state_->current_info = {name, state_->machine.fingerprint(name)};
    state_->current = std::make_shared<Version>(std::move(weights));
    std::erase_if(state_->versions, [](const auto& version) { return version.expired(); });
    state_->versions.push_back(state_->current);
}

void Pipeline::start_audit(const AuditOptions& options) {
    if (state_->auditor) throw std::invalid_argument("An audit is running; turn it off first.");
    try {
        state_->auditor = std::make_shared<Auditor>(state_->machine, options);
    } catch (const cl::Error& error) {
        throw std::runtime_error("The device has no room for an audit: " + describe(error) + ".");
    }
}

std::optional<AuditStats> Pipeline::stop_audit(const Yield& yield) {
    const std::shared_ptr<Auditor> auditor = std::exchange(state_->auditor, nullptr);
    if (!auditor) return std::nullopt;
    for (const auto& weak : state_->versions) {
        if (const auto version = weak.lock()) version->unbind();
    }
    state_->machine.workers.run([&] { auditor->writer().close(); }, yield);
    return auditor->writer().stats();
}

std::optional<AuditStats> Pipeline::audit_stats() const {
    if (!state_->auditor) return std::nullopt;
    return state_->auditor->writer().stats();
}

void Pipeline::observe(std::function<void(const Cycle&)> observer) {
    state_->observer = std::move(observer);
}

}  // namespace coild::pipe
