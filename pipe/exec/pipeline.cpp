#include "pipe/exec/pipeline.h"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "pipe/exec/cycle.h"
#include "pipe/exec/disk_cache.h"
#include "pipe/exec/scrub.h"
#include "pipe/machine/options_page.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {

Pipeline::Pipeline(Machine& machine, const Executor& executor, std::shared_ptr<PrefixStore> store)
    : machine_(machine),
      state_({.slots = machine.layout.max_tasks,
              .kv_blocks = machine.layout.kv_blocks,
              .window = machine.layout.window,
              .snapshots = machine.layout.snapshots}),
      scheduler_({.max_tasks = machine.layout.max_tasks,
                  .max_rows = machine.layout.max_rows,
                  .max_logit_rows = machine.layout.max_logit_rows,
                  .speculation = machine.options.speculation,
                  .decoding_rows = machine.layout.decoding_rows,
                  .whole_prompts = machine.layout.is_encoder,
                  .drafts_ahead = machine.draft != nullptr,
                  .stages = machine.layout.stages},
                 state_),
      work_arrived_(executor),
      completions_(executor),
      scrubber_(std::make_unique<Scrubber>(machine, machine.options.scrub_interval)),
      spare_(std::make_unique<CycleMemory>()) {
    set_weights(machine.weights);
    for (const auto& [buffer, tensor] : machine.weights->tensors)
        if (tensor.mapping) mappings_.insert(tensor.mapping);
    if (store) disk_ = std::make_unique<DiskCache>(machine, state_, std::move(store), executor);
}

Pipeline::~Pipeline() = default;

void Pipeline::run(const Yield& yield) {
    if (disk_) spawn(yield.get_executor(), std::bind_front(&DiskCache::run, disk_.get()));
    while (!stopping_ || !cycles_.empty()) {
        if (!stopping_ && scrubber_->is_due()) scrub(yield);
        while (!stopping_ && cycles_.size() < machine_.layout.depth &&
               scheduler_.next_batch(spare_->batch))
            enqueue_cycle();  // This never blocks.
        if (cycles_.empty()) {
            wait_for_work(yield);
            continue;
        }
        wait_for(cycles_.front(), yield);
        retire(cycles_.front());
        cycles_.pop_front();
    }
    if (disk_) disk_->finish(yield);
}

void Pipeline::enqueue_cycle() {
    Version& version = *tasks_.at(spare_->batch.front().id)->version;
    cycles_.emplace_back(machine_, version, auditor_, completions_, std::move(*spare_));
}

void Pipeline::wait_for_work(const Yield& yield) {
    last_end_.reset();  // Time without work does not count as idle.
    if (!stopping_) work_arrived_.wait_until(scrubber_->due(), yield);
}

void Pipeline::wait_for(Cycle& cycle, const Yield& yield) {
    const std::chrono::milliseconds timeout = machine_.options.cycle_timeout;
    if (cycle.wait(timeout, yield)) return;
    lose_device(
        fmt::format("cycle {} did not return within {} ms", cycle.number(), timeout.count()));
}

void Pipeline::retire(Cycle& cycle) {
    outputs_.clear();
    cycle.record_audit(scheduler_);
    std::string changed;  // The outputs refer to it.
    if (const auto file = changed_file()) {
        changed = fmt::format("its weights are in {}, which was changed while in use", *file);
        scheduler_.fail(cycle.batch(), changed, outputs_);
    } else if (cycle.fault().empty()) {
        faults_in_a_row_ = 0;
        count_device_time(cycle);
        if (observer_) observer_(cycle);
        scheduler_.retire(cycle.batch(), cycle.results(), outputs_);
    } else {
        spdlog::error("Device fault: {}.", cycle.fault());
        if (disk_) disk_->clear();
        count_fault(cycle);
        scheduler_.fail(cycle.batch(), cycle.fault(), outputs_);
    }
    for (const TaskOutput& output : outputs_) deliver(output);
    *spare_ = cycle.take_memory();
}

void Pipeline::count_fault(const Cycle& cycle) {
    constexpr int max_faults_in_a_row = 3;
    // Cycles that were already queued behind a fault may fail because of it, so they do not count.
    const bool was_queued = static_cast<std::int32_t>(cycle.number() - newest_at_fault_) <= 0;
    if (faults_in_a_row_ != 0 && was_queued) return;
    newest_at_fault_ = machine_.cycles;
    if (++faults_in_a_row_ == max_faults_in_a_row) lose_device(cycle.fault());
}

/// This goes by the host's clock, since timing on the device would slow a GPU down.
void Pipeline::count_device_time(const Cycle& cycle) {
    const Cycle::Time free_from = last_end_.value_or(cycle.started());
    const Cycle::Time start = std::max(cycle.started(), free_from);
    busy_ += cycle.ended() - start;
    idle_ += start - free_from;
    last_end_ = cycle.ended();
}

void Pipeline::deliver(const TaskOutput& output) {
    const auto found = tasks_.find(output.id);
    if (found == tasks_.end()) return;
    // The copy keeps the handler alive if it cancels its own task.
    const std::shared_ptr<Submitted> task = found->second;
    if (output.finish != Finish::none) tasks_.erase(found);
    if (task->unsaved && !output.results.empty())
        disk_->save(std::move(*std::exchange(task->unsaved, {})));
    task->handler(output);
}

void Pipeline::scrub(const Yield& yield) {
    const std::shared_ptr<const Weights> scrubbed = weights();
    const auto timeout = machine_.options.cycle_timeout * (std::ssize(cycles_) + 1);
    const Scrubber::Outcome outcome = scrubber_->run(*scrubbed, completions_, timeout, yield);
    if (changed_file()) return;  // That is no fault of the device, and retire() deals with it.
    if (disk_ && (outcome.restored || !outcome.fatal.empty())) disk_->clear();
    if (!outcome.fatal.empty()) lose_device(outcome.fatal);
    if (outcome.restored) scheduler_.discard_state();
}

void Pipeline::lose_device(const std::string& fault) {
    while (!tasks_.empty())
        deliver({.id = tasks_.begin()->first, .finish = Finish::device_fault, .fault = fault});
    throw DeviceLost("The device is lost: " + fault + ".");
}

void Pipeline::stop() {
    stopping_ = true;
    work_arrived_.notify();
}

TaskId Pipeline::submit(Task task, Handler handler) {
    check_task(task, machine_.layout.context, machine_.layout.vocabulary);
    if (task.adapter > machine_.adapter_digests.size())
        throw std::invalid_argument("A task names an adapter that the model lacks.");
    std::shared_ptr<StoredPrefix> prompt;
    if (disk_ && !task.prompt.empty() && !task.pooling && !task.score_from) {
        prompt = std::make_shared<StoredPrefix>(
            CacheScope{task.cache_salt, current_->id(), task.adapter},
            version(task.adapter).fingerprint, task.prompt);
    }
    const bool restores = prompt && disk_->can_extend(*prompt);
    const bool saves = task.sampling.choice == 0;
    const TaskId id = scheduler_.submit(std::move(task), current_->id(), restores);
    tasks_.emplace(id, std::make_shared<Submitted>(
                           Submitted{std::move(handler), current_, saves ? prompt : nullptr}));
    if (restores) {
        disk_->restore(id, *prompt, [this, id] {
            scheduler_.release(id);
            work_arrived_.notify();
        });
    }
    work_arrived_.notify();
    return id;
}

void Pipeline::cancel(TaskId id) {
    tasks_.erase(id);
    scheduler_.cancel(id);
    if (disk_) disk_->cancel_restore(id);
    work_arrived_.notify();
}

void Pipeline::set_paused(ClientId client, bool paused) {
    scheduler_.set_paused(client, paused);
    work_arrived_.notify();
}

PipelineStats Pipeline::stats() const {
    PipelineStats stats = scheduler_.stats();
    stats.cycles_queued = static_cast<std::uint32_t>(cycles_.size());
    stats.weight_versions = static_cast<std::uint32_t>(
        std::ranges::count_if(versions_, [](const auto& version) { return !version.expired(); }));
    stats.disk_tokens = disk_ ? disk_->restored_tokens() : 0;
    stats.scrubs = scrubber_->runs();
    stats.restored_tensors = scrubber_->restored_tensors();
    stats.busy_seconds = busy_.count();
    stats.idle_seconds = idle_.count();
    return stats;
}

VersionInfo Pipeline::version(std::uint32_t adapter) const {
    if (adapter == 0) return current_info_;
    const std::string name =
        digest(current_info_.weights_version + machine_.adapter_digests.at(adapter - 1));
    return {name, machine_.fingerprint(name)};
}

std::shared_ptr<const Weights> Pipeline::weights() const {
    return current_->weights();
}

void Pipeline::set_weights(std::shared_ptr<const Weights> weights) {
    const std::string name = weights->version();
    current_info_ = {name, machine_.fingerprint(name)};
    current_ = std::make_shared<Version>(std::move(weights));
    std::erase_if(versions_, [](const auto& version) { return version.expired(); });
    versions_.push_back(current_);
}

std::optional<std::string> Pipeline::changed_file() const {
    for (const auto& weak : mappings_) {
        const std::shared_ptr<const Mapping> mapping = weak.lock();
        if (mapping && !mapping->is_intact()) return mapping->file().path().string();
    }
    return std::nullopt;
}

void Pipeline::start_audit(const AuditOptions& options) {
    if (auditor_) throw std::invalid_argument("An audit is running; turn it off first.");
    try {
        auditor_ = std::make_shared<Auditor>(machine_, options);
    } catch (const cl::Error& error) {
        throw std::runtime_error("The device has no room for an audit: " + describe(error) + ".");
    }
}

std::optional<AuditStats> Pipeline::stop_audit(const Yield& yield) {
    const std::shared_ptr<Auditor> auditor = std::exchange(auditor_, nullptr);
    if (!auditor) return std::nullopt;
    for (const auto& weak : versions_) {
        if (const auto version = weak.lock()) version->unbind();
    }
    machine_.workers.run([&] { auditor->writer().close(); }, yield);
    return auditor->writer().stats();
}

std::optional<AuditStats> Pipeline::audit_stats() const {
    if (!auditor_) return std::nullopt;
    return auditor_->writer().stats();
}

void Pipeline::observe(std::function<void(const Cycle&)> observer) {
    observer_ = std::move(observer);
}

}  // namespace coild::pipe
