#include "pipe/scheduler/scheduler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace coild::pipe {
namespace {

Finish finish_of(std::uint32_t device_finish) {
    switch (device_finish) {
        case kernels::finish_stop:
            return Finish::stop;
        case kernels::finish_length:
            return Finish::length;
        case kernels::finish_non_finite:
            return Finish::non_finite;
        case kernels::finish_no_token:
            return Finish::no_token;
        default:
            return Finish::none;
    }
}

void attach_embedding(const CycleResults& cycle, std::uint32_t slot, std::size_t dimensions,
                      TaskOutput& output) {
    const auto values = cycle.embeddings.subspan(slot * cycle.embedding_stride,
                                                 std::min(cycle.embedding_size, dimensions));
    if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        output.embedding = values;
    else
        output.finish = Finish::non_finite;
}

}  // namespace

std::uint32_t Scheduler::Entry::max_position(std::uint32_t more) const {
    return std::min(min_position() + queued_drafts + more, end_position);
}

std::uint32_t Scheduler::Entry::rows_wanted() const {
    // Once the tokens that the host knows are used up, a task wants one row in each cycle: the
    // device will have chosen that row's token in the cycle before.
    const std::uint32_t known =
        std::max(static_cast<std::uint32_t>(tokens.size()), min_position() + 1);
    return std::min(known, end_position) - std::min(min_position(), end_position);
}

std::uint32_t Scheduler::Entry::first_needed() const {
    if (!task.pooling) return next_result - 1;
    return whole || task.pooling->kind != Pooling::last ? 0 : end_position - 1;
}

Scheduler::Scheduler(const SchedulerLimits& limits, StatePool& state)
    : limits_(limits), state_(state), free_slots_(limits.max_tasks) {
    std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

TaskId Scheduler::submit(Task task, VersionId version, bool held) {
    const auto prompt_length = static_cast<std::uint32_t>(task.prompt.size());
    const std::uint32_t next_result =
        std::min(task.score_from.value_or(prompt_length), prompt_length) + task.confirmed;
    const std::uint64_t length = std::uint64_t{prompt_length} + task.max_tokens;
    if (next_result == 0 || (next_result == length && !task.pooling) || !state_.can_hold(length))
        throw std::invalid_argument("A task must have a prompt, want a result and fit the cache.");
    if (limits_.whole_prompts && (!task.pooling || length > limits_.max_rows))
        throw std::invalid_argument("An encoder only embeds, and only prompts that fit a cycle.");

    const TaskId id = ++last_id_;
    std::vector<Token> tokens = task.prompt;
    tokens.insert(tokens.end(), task.expected.begin(), task.expected.end());
    const auto end_position = static_cast<std::uint32_t>(task.pooling ? length : length - 1);
    Entry entry{id, std::move(task), std::move(tokens), next_result, end_position, version};
    entry.phase = Phase::held;
    entry.whole = limits_.whole_prompts;
    entries_.emplace(id, std::move(entry));
    if (!held) release(id);
    return id;
}

void Scheduler::release(TaskId id) {
    const auto found = entries_.find(id);
    if (found != entries_.end()) enqueue(found->second);
}

void Scheduler::cancel(TaskId id) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    entry.ended = true;
    if (entry.phase == Phase::running) {
        leave(entry);
    } else if (entry.phase == Phase::held) {
        entries_.erase(found);
    } else if (entry.phase == Phase::waiting) {
        client_of(entry).waiting.erase(id);
        drop_if_idle(entry.task.sender, entry.task.client);
        entries_.erase(found);
    }
}

void Scheduler::set_paused(ClientId client, bool paused) {
    if (!paused) {
        paused_.erase(client);
        return;
    }
    paused_.insert(client);
    for (std::size_t i = running_.size(); i-- > 0;)
        if (running_[i]->task.client == client) leave(*running_[i]);
}

bool Scheduler::next_batch(Batch& batch) {
    batch.clear();
    admit();
    versions_.clear();
    for (const Entry* entry : running_)
        if (std::ranges::count(versions_, entry->version) == 0) versions_.push_back(entry->version);
    // The subtraction wraps around, which puts the version that had the last cycle last.
    std::ranges::sort(versions_, {},
                      [&](VersionId version) { return version - last_version_ - 1; });
    for (const VersionId version : versions_) {
        fill(version, batch);
        if (batch.empty()) continue;
        last_version_ = version;
        return true;
    }
    return false;
}

void Scheduler::fill(VersionId version, Batch& batch) {
    decoding_.clear();
    prompting_.clear();
    for (Entry* entry : running_) {
        const bool awaits_token =
            limits_.stages > 1 && entry->min_position() >= entry->tokens.size();
        if (entry->version == version && entry->rows_wanted() != 0 && !awaits_token)
            (entry->rows_wanted() == 1 && !entry->whole ? decoding_ : prompting_).push_back(entry);
    }
    std::ranges::sort(decoding_, {},
                      [](const Entry* entry) { return std::pair(entry->turn, entry->id); });
    std::ranges::sort(prompting_, {}, [&](const Entry* entry) {
        return std::tuple(sender_of(*entry).prompt_turn, client_of(*entry).prompt_turn, entry->id);
    });
    // Senders take turns at being first in line for prompt rows, and so do their clients. One that
    // gets only the rows that the first leaves over does not lose its turn.
    if (!prompting_.empty()) {
        const Entry& first = *prompting_.front();
        sender_of(first).prompt_turn = client_of(first).prompt_turn = ++clock_;
    }

    // Decoding goes first, to keep streams smooth, but a quarter of the rows is kept for prompts.
    const std::uint32_t rows =
        decoding_.empty() ? limits_.max_rows : std::min(limits_.max_rows, limits_.decoding_rows);
    const std::uint32_t kept = prompting_.empty() ? 0 : rows / 4;
    Budget budget{rows - kept, limits_.max_logit_rows};
    const std::uint32_t draft_rows = draft_rows_each();
    const std::size_t most_decoding = (running_.size() - 1) / limits_.stages + 1;
    for (Entry* entry : decoding_)
        if (batch.size() < most_decoding) grant(*entry, draft_rows, budget, batch);
    budget.rows += kept;
    for (Entry* entry : prompting_) grant(*entry, 0, budget, batch);
}

/// A cycle with few rows is bound by memory bandwidth, so a few draft rows cost it almost nothing.
/// They are granted only then: never while a prompt is running or state is short.
std::uint32_t Scheduler::draft_rows_each() const {
    if (decoding_.empty() || !prompting_.empty() || limits_.stages > 1 ||
        !state_.has_room_for_drafts(running_.size()))
        return 0;
    const std::uint32_t rows =
        std::min({limits_.speculation, limits_.max_logit_rows, limits_.decoding_rows});
    const auto each = static_cast<std::uint32_t>(rows / decoding_.size());
    return std::clamp<std::uint32_t>(each, 1, 1 + kernels::max_drafts) - 1;
}

void Scheduler::grant(Entry& entry, std::uint32_t draft_rows, Budget& budget, Batch& batch) {
    if (entry.phase != Phase::running) return;  // An earlier grant has just preempted it.
    if (entry.whole && entry.rows_wanted() > budget.rows) return;
    // Rows before the first needed position only extend the state, and need no logits.
    const std::uint32_t state_rows =
        std::max(entry.first_needed(), entry.min_position()) - entry.min_position();
    const bool pooling = entry.task.pooling.has_value();
    const std::uint32_t rows = std::min(
        {entry.rows_wanted(), budget.rows, pooling ? budget.rows : state_rows + budget.logit_rows});
    draft_rows = std::min(draft_rows, entry.end_position - entry.min_position() - rows);
    const std::uint32_t max_position = entry.max_position(rows + draft_rows);
    const std::uint32_t ahead = limits_.drafts_ahead ? draft_rows : 0;
    if (rows == 0 || !reserve(entry, entry.max_position(rows + draft_rows + ahead))) return;

    const std::uint32_t final_rows = rows - std::min(rows, state_rows);
    const std::uint32_t logit_rows = pooling ? 0 : final_rows;
    batch.push_back({.id = entry.id,
                     .slot = entry.slot,
                     .rows = rows,
                     .logit_rows = logit_rows,
                     .pooled_rows = final_rows - logit_rows,
                     .draft_rows = draft_rows,
                     .result = limits_.max_logit_rows - budget.logit_rows,
                     .min_position = entry.min_position() + rows,
                     .max_position = max_position,
                     .new_task = entry.on_device ? nullptr : &entry.task,
                     .tokens = entry.tokens,
                     .state = state_.take_changes(entry.slot),
                     .adapter = entry.task.adapter});
    entry.on_device = true;
    entry.turn = ++clock_;
    entry.queued_rows += rows;
    entry.queued_drafts += draft_rows;
    budget.rows -= rows + draft_rows;
    budget.logit_rows -= logit_rows + draft_rows;
    totals_.rows += rows;
}

Scheduler::Entry& Scheduler::dequeue(const Grant& grant) {
    Entry& entry = entries_.at(grant.id);
    entry.queued_rows -= grant.rows;
    entry.queued_drafts -= grant.draft_rows;
    return entry;
}

void Scheduler::retire(const Batch& batch, const CycleResults& cycle,
                       std::vector<TaskOutput>& outputs) {
    totals_.cycles++;
    for (std::size_t i = 0; i < batch.size(); i++) {
        Entry& entry = dequeue(batch[i]);
        if (!entry.ended && !entry.discarded) {
            const kernels::ControlPage& page = cycle.control_pages[i];
            totals_.rows += page.drafts;
            totals_.drafts += page.drafts;
            const std::uint32_t accepted =
                page.result_count - std::min(page.result_count, batch[i].logit_rows);
            totals_.accepted_drafts += accepted;
            entry.settled = page.position - accepted;
            TaskOutput output =
                advance(entry, page, cycle.results.subspan(batch[i].result, page.result_count));
            if (entry.task.pooling && output.finish != Finish::none)
                attach_embedding(cycle, entry.slot, entry.task.pooling->dimensions, output);
            if (output.finish == Finish::stop || output.finish == Finish::length)
                state_.finish(entry.slot, entry.settled);
            if (output.finish == Finish::non_finite) state_.distrust(entry.slot);
            entry.ended = output.finish != Finish::none;
            if (entry.ended || !output.results.empty()) outputs.push_back(output);
        }
        if (entry.phase == Phase::leaving)
            release_if_unqueued(entry);
        else if (entry.ended)
            leave(entry);
    }
}

TaskOutput Scheduler::advance(Entry& entry, const kernels::ControlPage& page,
                              std::span<const TokenResult> results) {
    entry.position = page.position;
    for (const TokenResult& result : results) {
        if (entry.next_result++ < entry.tokens.size()) continue;
        entry.tokens.push_back(result.token);
        totals_.generated_tokens++;
    }
    // The position comes from the device, so it is not trusted to lie within the tokens.
    const std::size_t computed = std::min<std::size_t>(entry.position, entry.tokens.size());
    if (!results.empty()) state_.publish(entry.slot, std::span(entry.tokens).first(computed));
    state_.slide(entry.slot, static_cast<std::uint32_t>(computed));
    return {entry.id, results, finish_of(page.finish), entry.cached_tokens.value_or(0)};
}

void Scheduler::fail(const Batch& batch, std::string_view fault, std::vector<TaskOutput>& outputs) {
    totals_.device_faults++;
    for (const Grant& grant : batch) {
        Entry& entry = dequeue(grant);
        if (!entry.ended) {
            outputs.push_back(
                {entry.id, {}, Finish::device_fault, entry.cached_tokens.value_or(0), fault});
        }
        entry.ended = true;
        if (entry.phase == Phase::leaving)
            release_if_unqueued(entry);
        else
            leave(entry);
    }
    // If this cycle's pages never reached the device, it and the cycles queued behind it run on
    // stale ones, and may write to the state of any task.
    discard_state();
}

void Scheduler::discard_state() {
    state_.clear_cache();
    for (auto& [id, entry] : entries_)
        entry.discarded = entry.phase == Phase::running || entry.phase == Phase::leaving;
    while (!running_.empty()) leave(*running_.back());
}

PipelineStats Scheduler::stats() const {
    PipelineStats stats = totals_;
    stats.tasks_running = static_cast<std::uint32_t>(running_.size()) + leaving_;
    stats.tasks_waiting = static_cast<std::uint32_t>(entries_.size()) - stats.tasks_running;
    state_.report(stats);
    return stats;
}

}  // namespace coild::pipe
