// The half of the scheduler that hands out slots and state, and takes them back.
#include <algorithm>

#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {

void Scheduler::admit() {
    std::vector<const Client*> passed_over;
    for (;;) {
        // The client with the fewest running tasks is next, and equal clients take turns.
        Client* next = nullptr;
        for (auto& [id, client] : clients_) {
            if (client.paused || client.waiting.empty() ||
                std::ranges::count(passed_over, &client) != 0)
                continue;
            if (next == nullptr || std::pair(client.running, client.admission_turn) <
                                       std::pair(next->running, next->admission_turn))
                next = &client;
        }
        if (next == nullptr) return;

        const Admission admission = try_admit(entries_.at(*next->waiting.begin()));
        if (admission == Admission::awaits_prefix) passed_over.push_back(next);
        if (admission != Admission::no_room) continue;

        // Preempt for a waiting task only if that makes the clients' shares more even.
        Entry* victim = leaving_ == 0 ? preemption_victim() : nullptr;
        if (victim == nullptr || clients_.at(victim->task.client).running < next->running + 2)
            return;
        leave(*victim);
    }
}

Scheduler::Admission Scheduler::try_admit(Entry& entry) {
    if (free_slots_.empty()) return Admission::no_room;

    const std::uint32_t slot = free_slots_.back();
    const SharedPrefix prefix =
        state_.share(slot, entry.scope(), std::span(entry.tokens).first(entry.first_needed()));
    const bool awaits_prefix = should_await(entry, prefix);
    const auto length = static_cast<std::uint32_t>(entry.tokens.size());
    if (awaits_prefix || !state_.admit(slot, length, running_.size())) {
        state_.release(slot);
        return awaits_prefix ? Admission::awaits_prefix : Admission::no_room;
    }

    if (!entry.task.pooling) state_.expect(slot, length, entry.end_position);
    free_slots_.pop_back();
    entry.phase = Phase::running;
    entry.slot = slot;
    entry.position = entry.settled = prefix.length;
    if (!entry.cached_tokens) {
        entry.cached_tokens = entry.position;
        totals_.cached_tokens += entry.position;
        totals_.prompt_tokens += entry.tokens.size();
    }
    running_.push_back(&entry);
    Client& client = clients_.at(entry.task.client);
    client.waiting.erase(entry.id);
    client.running++;
    client.admission_turn = ++clock_;
    return Admission::admitted;
}

/// Whether a running task will soon publish more of the prefix that `entry` needs. Waiting for it
/// lets the choices of one request, and requests that arrive together, compute a common prompt
/// once.
bool Scheduler::should_await(const Entry& entry, const SharedPrefix& prefix) const {
    if (!prefix.next_length) return false;
    const CacheScope scope = entry.scope();
    return std::ranges::any_of(running_, [&](const Entry* other) {
        if (state_.published(other->slot) > prefix.length || other->task.pooling ||
            other->scope() != scope)
            return false;
        const std::size_t common =
            std::ranges::mismatch(entry.tokens, other->tokens).in1 - entry.tokens.begin();
        if (common < *prefix.next_length) return false;
        // The other task publishes only when it reaches the end of its own prompt. Waiting pays if
        // the rest of that prompt fits one cycle, or is no longer than the part that is saved.
        return other->tokens.size() - common <=
               std::max<std::size_t>(limits_.max_rows, common - prefix.length);
    });
}

/// Reserves state for a running task's first `positions`. It preempts tasks if it must, and the
/// task itself may be one of them.
bool Scheduler::reserve(Entry& entry, std::uint32_t positions) {
    while (!state_.reserve(entry.slot, positions)) {
        if (leaving_ != 0) return false;  // A leaving task is about to release its state.
        leave(*preemption_victim());
        if (entry.phase != Phase::running) return false;
    }
    return true;
}

/// The youngest task of the client that has the most. The oldest task of all is chosen only when it
/// runs alone, so some task always runs to its end.
Scheduler::Entry* Scheduler::preemption_victim() {
    const auto found = std::ranges::max_element(
        running_.rbegin(), running_.rend(), {},
        [&](const Entry* entry) { return clients_.at(entry->task.client).running; });
    return found == running_.rend() ? nullptr : *found;
}

/// Stops giving rows to a running task. Unless it has ended, this preempts it; if it has, `entry`
/// may be destroyed.
void Scheduler::leave(Entry& entry) {
    std::erase(running_, &entry);
    clients_.at(entry.task.client).running--;
    entry.phase = Phase::leaving;
    leaving_++;
    if (!entry.ended) totals_.preemptions++;
    release_if_unqueued(entry);
}

/// Takes back what a leaving task holds, unless a queued cycle still names it.
void Scheduler::release_if_unqueued(Entry& entry) {
    if (entry.queued_rows != 0) return;
    leaving_--;
    if (!entry.ended && !entry.discarded) state_.finish(entry.slot, entry.settled);
    state_.release(entry.slot);
    free_slots_.push_back(entry.slot);
    entry.phase = Phase::waiting;
    entry.on_device = entry.discarded = false;
    const ClientId client = entry.task.client;
    if (entry.ended)
        entries_.erase(TaskId{entry.id});
    else
        clients_[client].waiting.insert(entry.id);
    drop_if_idle(client);
}

void Scheduler::drop_if_idle(ClientId id) {
    const auto found = clients_.find(id);
    if (found == clients_.end()) return;
    const Client& client = found->second;
    if (client.waiting.empty() && client.running == 0 && !client.paused) clients_.erase(found);
}

}  // namespace coild::pipe
