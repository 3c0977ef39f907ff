#include "tests/pipe/scheduler/simulation.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace coild::tests {
namespace {

using namespace pipe;

void promise(bool kept, const char* what) {
    if (!kept) throw std::logic_error(std::string("Broken promise: ") + what + ".");
}

/// Whether `writer` may write to a block that `other` names.
bool writes_into(const SentGrant& writer, const SentGrant& other) {
    const std::size_t first =
        (writer.grant.min_position - writer.grant.rows) / kernels::kv_block_tokens;
    const std::span<const BlockId> written =
        std::span(writer.tables[kernels::table_full]).subspan(first);
    return std::ranges::find_first_of(written, other.tables[kernels::table_full]) != written.end();
}

}  // namespace

Simulation::Simulation(const SimulatedLimits& limits, std::size_t depth)
    : limits_(limits),
      depth_(depth),
      state_({limits.max_tasks, limits.kv_blocks, limits.window, limits.snapshots}),
      scheduler_({.max_tasks = limits.max_tasks,
                  .max_rows = limits.max_rows,
                  .max_logit_rows = limits.max_logit_rows,
                  .speculation = limits.speculation,
                  .drafts_ahead = limits.drafts_ahead,
                  .stages = limits.stages},
                 state_),
      device_(limits) {}

TaskId Simulation::submit(Task task, bool held) {
    Record record{task.client, version_of(task), expected_outcome(task)};
    record.held = held;
    const TaskId id = scheduler_.submit(std::move(task), record.version, held);
    promise(records_.emplace(id, std::move(record)).second, "each task has an id of its own");
    return id;
}

void Simulation::release(TaskId id) {
    if (std::exchange(records_.at(id).held, false)) scheduler_.release(id);
}

void Simulation::cancel(TaskId id) {
    records_.at(id).cancelled = true;
    scheduler_.cancel(id);
}

void Simulation::set_paused(ClientId client, bool paused) {
    if (paused)
        paused_.insert(client);
    else
        paused_.erase(client);
    scheduler_.set_paused(client, paused);
}

bool Simulation::is_in_flight(TaskId id) const {
    return std::ranges::any_of(queue_, [&](const SimulatedCycle& cycle) {
        return std::ranges::count(cycle.batch, id, &Grant::id) != 0;
    });
}

bool Simulation::enqueue() {
    if (stopped_ || queue_.size() == depth_) return false;
    Batch batch;
    if (scheduler_.next_batch(batch)) {
        check_batch(queue_.emplace_back(batch));
        return true;
    }
    if (!queue_.empty()) return false;
    for (const auto& [id, record] : records_) {
        promise(record.ended() || record.held || is_paused(record.client),
                "work that can run does");
    }
    promise(stats().kv_blocks_used + stats().window_blocks_used == 0,
            "ended, held and paused tasks hold no blocks");
    return false;
}

void Simulation::check_batch(const SimulatedCycle& cycle) {
    std::uint32_t rows = 0, logit_rows = 0;
    for (const SentGrant& sent : cycle.sent) {
        const Grant& grant = sent.grant;
        Record& record = records_.at(grant.id);
        promise(!record.ended(), "a task that has ended gets no rows");
        promise(!record.held, "a held task gets no rows");
        promise(!is_paused(record.client), "a paused client gets no rows");
        // Only the last stage sees which token was chosen, so the others take it from the host.
        promise(limits_.stages == 1 ||
                    (grant.max_position <= grant.tokens.size() && grant.draft_rows == 0),
                "a split model gets rows only for tokens that the host knows");
        promise(record.version == records_.at(cycle.batch[0].id).version,
                "a cycle has one version");
        promise(grant.rows != 0 && grant.logit_rows <= grant.rows, "a grant has rows");
        promise(grant.result == logit_rows, "a cycle's results lie end to end");
        promise(grant.max_position < simulated_context, "the context's last position gets no row");
        promise(grant.max_position <=
                    sent.tables[kernels::table_full].size() * kernels::kv_block_tokens,
                "rows have blocks");
        rows += grant.rows + grant.draft_rows;
        logit_rows += grant.max_results();
        record.rows += grant.rows;
        record.logit_rows += grant.logit_rows;

        for (const SimulatedCycle& queued : queue_) {
            for (const SentGrant& other : queued.sent) {
                if (&other == &sent) continue;
                if (other.grant.id == grant.id) {
                    promise(&queued != &cycle, "a task has one grant in a cycle");
                    promise(!sent.new_task, "a task's pages are not rewritten under its cycles");
                    continue;
                }
                promise(other.grant.slot != grant.slot, "a slot that is named is not reused");
                promise(!writes_into(sent, other) && !writes_into(other, sent),
                        "a block that is named is not reused");
            }
        }
    }
    promise(stats().window_blocks_used <=
                stats().tasks_running * limits_.window.held_blocks() + limits_.window.queued_blocks,
            "a task holds no more than its window");
    promise(rows <= limits_.max_rows && logit_rows <= limits_.max_logit_rows, "budgets hold");
    promise(rows <= limits_.speculation || std::ranges::none_of(cycle.batch, &Grant::draft_rows),
            "a busy cycle has no draft rows");
}

void Simulation::retire(Fault fault) {
    if (queue_.empty()) return;
    SimulatedCycle& cycle = queue_.front();
    if (fault != Fault::not_run) device_.run(cycle, fault == Fault::pages_lost);
    bool in_step = true;
    for (std::size_t i = 0; i < cycle.control_pages.size(); i++)
        in_step &= cycle.batch[i].allows(cycle.control_pages[i]);
    promise(in_step || fault != Fault::none || behind_fault_ != 0, "the device keeps in step");

    std::vector<TaskOutput> outputs;
    const bool failed = fault != Fault::none || !in_step;
    if (failed)
        scheduler_.fail(cycle.batch, "injected", outputs);
    else
        scheduler_.retire(cycle.batch, {cycle.control_pages, cycle.results}, outputs);
    for (const TaskOutput& output : outputs) check_output(output, failed ? &cycle.batch : nullptr);
    queue_.pop_front();
    behind_fault_ = failed ? queue_.size() : std::max<std::size_t>(behind_fault_, 1) - 1;
    check_task_count();
}

void Simulation::check_task_count() const {
    std::uint32_t live = 0;
    for (const auto& [id, record] : records_) live += !record.ended() || is_in_flight(id) ? 1 : 0;
    const PipelineStats now = stats();
    promise(now.tasks_running + now.tasks_waiting == live,
            "a task is kept until it has ended and its last cycle is back, and no longer");
}

void Simulation::check_output(const TaskOutput& output, const Batch* failed) {
    Record& record = records_.at(output.id);
    const Outcome& expected = record.expected;
    promise(!record.ended(), "a task that has ended has no more output");
    for (const TokenResult& result : output.results) {
        const std::size_t i = record.results++;
        promise(i < expected.tokens.size(), "a task gets only the results that it asked for");
        promise(result.token == expected.tokens[i] && result.likeliest == expected.attended[i],
                "results come in order, from rows that saw their own task's tokens");
    }
    record.finish = output.finish;
    record.cached_tokens = output.cached_tokens;
    if (failed != nullptr) {
        promise(output.finish == Finish::device_fault && output.results.empty() &&
                    std::ranges::count(*failed, output.id, &Grant::id) == 1,
                "a fault ends the tasks of its cycle and no others");
    } else if (output.finish != Finish::none) {
        promise(output.finish == expected.finish, "a task ends for its own reason");
        promise(record.results == expected.tokens.size() || output.finish == Finish::non_finite,
                "results are complete");
    }
}

std::size_t Simulation::run_until_end_of(TaskId id) {
    std::size_t cycles = 0;
    for (; !record(id).ended(); cycles++) {
        promise(cycles < 20'000, "every task ends");
        while (enqueue()) continue;
        retire();
    }
    return cycles;
}

const Simulation::Record& Simulation::run(Task task) {
    const TaskId id = submit(std::move(task));
    run_until_end_of(id);
    while (!queue_.empty()) retire();
    return record(id);
}

void Simulation::finish() {
    while (!paused_.empty()) set_paused(*paused_.begin(), false);
    for (const auto& [id, record] : records_) release(id);
    for (const auto& [id, record] : records_) run_until_end_of(id);
    while (!queue_.empty()) retire();
    check_nothing_leaked();
}

void Simulation::finish_unloading() {
    while (!queue_.empty()) retire();
    check_nothing_leaked();
}

void Simulation::check_nothing_leaked() {
    for (const auto& [id, record] : records_) promise(record.ended(), "every task ends");
    promise(stats().tasks_running == 0 && stats().tasks_waiting == 0, "no task is left behind");
    promise(stats().kv_blocks_used + stats().window_blocks_used == 0, "no block leaks");

    std::vector snapshots(limits_.snapshots, StatePart{StateKind::snapshot});
    for (StatePart& part : snapshots) promise(state_.allocate_part(part), "no snapshot leaks");
    state_.add_parts({}, {}, snapshots);

    // Free slots show only by admitting tasks, so the scheduler is put to work again.
    stopped_ = false;
    while (!paused_.empty()) set_paused(*paused_.begin(), false);
    promise(!enqueue(), "no task comes back");

    // Each of these is admitted with one block and room for another.
    std::uint32_t probes = std::min(limits_.max_tasks, limits_.kv_blocks / 2);
    if (limits_.window.positions != 0) probes = std::min(probes, limits_.window.held_blocks() / 2);
    for (std::uint32_t i = 0; i < probes; i++) submit({.prompt = {1}, .max_tokens = 1});
    promise(enqueue() && stats().tasks_running == probes, "no slot leaks");
}

}  // namespace coild::tests
