#include "pipe/pipeline.h"

#include <deque>
#include <map>

#include <spdlog/spdlog.h>

#include "pipe/cycle.h"
#include "pipe/options_page.h"
#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {

struct Pipeline::State {
    static constexpr int max_faults_in_a_row = 3;

    State(Engine& engine, const Executor& executor)
        : machine(engine.machine()),
          timeout(engine.info().options.cycle_timeout),
          scheduler({machine.layout.max_tasks, machine.layout.max_rows,
                     machine.layout.max_logit_rows, machine.layout.kv_blocks}),
          doorbell(executor),
          work_arrived(executor) {}

    void run(const Yield& yield) {
        while (!stopping || !cycles.empty()) {
            while (!stopping && cycles.size() < machine.layout.depth &&
                   scheduler.next_batch(spare.batch))
                cycles.emplace_back(machine, doorbell,
                                    std::move(spare));  // Enqueues; never blocks.
            if (cycles.empty()) {
                last_end_ns.reset();
                work_arrived.wait(yield);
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

    void retire(const Cycle& cycle) {
        outputs.clear();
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
        const auto found = handlers.find(output.id);
        if (found == handlers.end()) return;
        const std::shared_ptr<Handler> handler = found->second;  // It may cancel its own task.
        if (output.finish != Finish::none) handlers.erase(found);
        (*handler)(output);
    }

    [[noreturn]] void give_up(const std::string& fault) {
        while (!handlers.empty())
            deliver({handlers.begin()->first, {}, Finish::device_fault, 0, fault});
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
    Doorbell doorbell;
    Signal work_arrived;
    std::deque<Cycle> cycles;
    CycleMemory spare;
    std::map<TaskId, std::shared_ptr<Handler>> handlers;
    std::vector<TaskOutput> outputs;
    std::function<void(const Cycle&)> observer;
    bool stopping = false;
    int faults_in_a_row = 0;
    std::uint32_t last_before_fault = 0;
    std::optional<cl_ulong> last_end_ns;
    cl_ulong busy_ns = 0, idle_ns = 0;
};

Pipeline::Pipeline(Engine& engine, const Executor& executor)
    : state_(std::make_unique<State>(engine, executor)) {}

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
    const TaskId id = state_->scheduler.submit(std::move(task));
    state_->handlers.emplace(id, std::make_shared<Handler>(std::move(handler)));
    state_->work_arrived.notify();
    return id;
}

void Pipeline::cancel(TaskId id) {
    state_->handlers.erase(id);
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
    stats.busy_seconds = static_cast<double>(state_->busy_ns) * 1e-9;
    stats.idle_seconds = static_cast<double>(state_->idle_ns) * 1e-9;
    return stats;
}

void Pipeline::observe(std::function<void(const Cycle&)> observer) {
    state_->observer = std::move(observer);
}

}  // namespace coild::pipe
