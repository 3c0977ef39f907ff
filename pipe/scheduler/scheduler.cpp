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

void attach_embedding(const CycleResults& cycle, std::uint32_t slot, TaskOutput& output) {
    const auto values =
        cycle.embeddings.subspan(slot * cycle.embedding_stride, cycle.embedding_size);
    if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        output.embedding = values;
    else
        output.finish = Finish::non_finite;
}

}  // namespace

/// The position that the queued cycles and `more` rows can take it to, if every guess is right.
std::uint32_t Scheduler::Entry::furthest(std::uint32_t more) const {
    return std::min(reach() + queued_drafts + more, last_row);
}

std::uint32_t Scheduler::Entry::rows_wanted() const {
    // Past the tokens that the host knows, each cycle supplies the next one's token.
    const std::uint32_t known = std::max(static_cast<std::uint32_t>(tokens.size()), reach() + 1);
    return std::min(known, last_row) - std::min(reach(), last_row);
}

/// The first position whose row must be computed, since the cache keeps only keys and values.
std::uint32_t Scheduler::Entry::first_needed() const {
    if (!task.pooling) return reported - 1;
    return task.pooling->mean ? 0 : last_row - 1;
}

Scheduler::Scheduler(const SchedulerLimits& limits)
    : limits_(limits), blocks_(limits.kv_blocks), free_slots_(limits.max_tasks) {
    std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

TaskId Scheduler::submit(Task task, VersionId version) {
    const auto prompt_length = static_cast<std::uint32_t>(task.prompt.size());
    const std::uint32_t reported = std::min(task.score_from.value_or(prompt_length), prompt_length);
    const std::uint64_t length = std::uint64_t{prompt_length} + task.max_tokens;
    if (reported == 0 || (reported == length && !task.pooling) ||
        length > std::uint64_t{limits_.kv_blocks} * kernels::kv_block_tokens)
        throw std::invalid_argument("A task must have a prompt, want a result and fit the cache.");

    const TaskId id = ++last_id_;
    const auto [client, is_new] = clients_.try_emplace(task.client);
    if (is_new) client->second.admission_turn = client->second.prompt_turn = ++clock_;
    client->second.waiting.insert(id);
    std::vector<Token> tokens = task.prompt;
    const auto last_row = static_cast<std::uint32_t>(task.pooling ? length : length - 1);
    entries_.emplace(id,
                     Entry{id, std::move(task), std::move(tokens), reported, last_row, version});
    return id;
}

void Scheduler::cancel(TaskId id) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    entry.ended = true;
    if (entry.phase == Phase::running) {
        leave(entry);
    } else if (entry.phase == Phase::waiting) {
        const ClientId client = entry.task.client;
        clients_.at(client).waiting.erase(id);
        entries_.erase(found);
        drop_if_idle(client);
    }
}

void Scheduler::set_paused(ClientId client, bool paused) {
    clients_[client].paused = paused;
    for (std::size_t i = running_.size(); paused && i-- > 0;)
        if (running_[i]->task.client == client) leave(*running_[i]);
    drop_if_idle(client);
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
        if (entry->version == version && entry->rows_wanted() != 0)
            (entry->rows_wanted() == 1 ? decoding_ : prompting_).push_back(entry);
    }
    std::ranges::sort(decoding_, {},
                      [](const Entry* entry) { return std::pair(entry->turn, entry->id); });
    std::ranges::sort(prompting_, {}, [&](const Entry* entry) {
        return std::pair(clients_.at(entry->task.client).prompt_turn, entry->id);
    });
    // Clients take turns at having the first pick. Rows that it leaves over cost nobody a turn.
    if (!prompting_.empty()) clients_.at(prompting_.front()->task.client).prompt_turn = ++clock_;

    // Decoding goes first, since someone is watching it, but prompts keep a quarter of the rows.
    const std::uint32_t kept = prompting_.empty() ? 0 : limits_.max_rows / 4;
    Budget budget{limits_.max_rows - kept, limits_.max_logit_rows};
    const std::uint32_t draft_rows = draft_rows_each();
    for (Entry* entry : decoding_) grant(*entry, draft_rows, budget, batch);
    budget.rows += kept;
    for (Entry* entry : prompting_) grant(*entry, 0, budget, batch);
}

/// Guesses use arithmetic that would idle while a few rows wait for memory, and blocks that nobody
/// is short of. A busy cycle gets none.
std::uint32_t Scheduler::draft_rows_each() const {
    if (decoding_.empty() || !prompting_.empty() || blocks_.available() < 2 * running_.size())
        return 0;
    const std::uint32_t rows = std::min(limits_.speculation, limits_.max_logit_rows);
    const auto each = static_cast<std::uint32_t>(rows / decoding_.size());
    return std::clamp<std::uint32_t>(each, 1, 1 + kernels::max_drafts) - 1;
}

void Scheduler::grant(Entry& entry, std::uint32_t draft_rows, Budget& budget, Batch& batch) {
    if (entry.phase != Phase::running) return;  // It has just been set aside for another.
    // The row at position p gives the result for token p + 1.
    const std::uint32_t plain = std::max(entry.first_needed(), entry.reach()) - entry.reach();
    const bool pooling = entry.task.pooling.has_value();
    const std::uint32_t rows = std::min(
        {entry.rows_wanted(), budget.rows, pooling ? budget.rows : plain + budget.logit_rows});
    draft_rows = std::min(draft_rows, entry.last_row - entry.reach() - rows);
    const std::uint32_t furthest = entry.furthest(rows + draft_rows);
    if (rows == 0 || !reserve(entry, furthest)) return;

    const std::uint32_t final_rows = rows - std::min(rows, plain);
    const std::uint32_t logit_rows = pooling ? 0 : final_rows;
    batch.push_back({entry.id, entry.slot, rows, logit_rows,
                     limits_.max_logit_rows - budget.logit_rows, entry.reach() + rows,
                     entry.blocks_sent == 0 ? &entry.task : nullptr, entry.tokens, entry.blocks,
                     entry.blocks_sent, final_rows - logit_rows, draft_rows, furthest});
    entry.turn = ++clock_;
    entry.blocks_sent = static_cast<std::uint32_t>(entry.blocks.size());
    entry.queued_rows += rows;
    entry.queued_drafts += draft_rows;
    budget.rows -= rows + draft_rows;
    budget.logit_rows -= logit_rows + draft_rows;
    totals_.rows += rows;
}

Scheduler::Entry& Scheduler::take_back(const Grant& grant) {
    Entry& entry = entries_.at(grant.id);
    entry.queued_rows -= grant.rows;
    entry.queued_drafts -= grant.draft_rows;
    return entry;
}

void Scheduler::retire(const Batch& batch, const CycleResults& cycle,
                       std::vector<TaskOutput>& outputs) {
    totals_.cycles++;
    for (std::size_t i = 0; i < batch.size(); i++) {
        Entry& entry = take_back(batch[i]);
        if (!entry.ended && !entry.distrusted) {
            const kernels::ControlPage& page = cycle.control_pages[i];
            totals_.rows += page.drafts;
            totals_.drafts += page.drafts;
            totals_.accepted_drafts +=
                page.result_count - std::min(page.result_count, batch[i].logit_rows);
            TaskOutput output =
                advance(entry, page, cycle.results.subspan(batch[i].result, page.result_count));
            if (entry.task.pooling && output.finish != Finish::none)
                attach_embedding(cycle, entry.slot, output);
            entry.ended = output.finish != Finish::none;
            if (entry.ended || !output.results.empty()) outputs.push_back(output);
        }
        if (entry.phase == Phase::leaving)
            settle(entry);
        else if (entry.ended)
            leave(entry);
    }
}

TaskOutput Scheduler::advance(Entry& entry, const kernels::ControlPage& page,
                              std::span<const TokenResult> results) {
    entry.position = page.position;
    for (const TokenResult& result : results) {
        if (entry.reported++ < entry.tokens.size()) continue;
        entry.tokens.push_back(result.token);
        totals_.generated_tokens++;
    }
    // A NaN in any key or value reaches every later logit, so a result vouches for all before it.
    while (!results.empty() && (entry.published + 1) * kernels::kv_block_tokens <= entry.position) {
        entry.prefix = blocks_.publish(entry.blocks.at(entry.published), entry.next_key());
        entry.published++;
    }
    return {entry.id, results, finish_of(page.finish), entry.cached_tokens.value_or(0)};
}

void Scheduler::fail(const Batch& batch, std::string_view fault, std::vector<TaskOutput>& outputs) {
    totals_.device_faults++;
    for (const Grant& grant : batch) {
        Entry& entry = take_back(grant);
        if (!entry.ended) {
            outputs.push_back(
                {entry.id, {}, Finish::device_fault, entry.cached_tokens.value_or(0), fault});
        }
        entry.ended = true;
        if (entry.phase == Phase::leaving)
            settle(entry);
        else
            leave(entry);
    }
    // If pages were lost, this cycle and those queued behind it run on stale block tables and may
    // write to any block.
    distrust_cache();
}

void Scheduler::distrust_cache() {
    blocks_.forget();
    for (auto& [id, entry] : entries_) entry.distrusted = entry.phase != Phase::waiting;
    while (!running_.empty()) leave(*running_.back());
}

PipelineStats Scheduler::stats() const {
    PipelineStats stats = totals_;
    stats.tasks_running = static_cast<std::uint32_t>(running_.size()) + leaving_;
    stats.tasks_waiting = static_cast<std::uint32_t>(entries_.size()) - stats.tasks_running;
    stats.kv_blocks = blocks_.count();
    stats.kv_blocks_used = blocks_.count() - blocks_.available();
    stats.kv_blocks_cached = blocks_.cached();
    return stats;
}

}  // namespace coild::pipe
