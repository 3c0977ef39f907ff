// The half of the scheduler that hands out slots and state, and takes them back.
#include <algorithm>
#include <array>

#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {

void Scheduler::enqueue(Entry& entry) {
    entry.phase = Phase::waiting;
    const Share newcomer{0, ++clock_, clock_};
    Sender& sender = senders_.try_emplace(entry.task.sender, Sender{newcomer}).first->second;
    Client& client = sender.clients.try_emplace(entry.task.client, Client{newcomer}).first->second;
    client.waiting.insert(entry.id);
}

void Scheduler::admit() {
    std::vector<const Entry*> passed_over;
    while (Entry* next = next_in_line(passed_over)) {
        const Admission admission = try_admit(*next);
        if (admission == Admission::awaits_prefix) passed_over.push_back(next);
        if (admission != Admission::no_room) continue;
        Entry* victim = leaving_ == 0 ? victim_for(*next) : nullptr;
        if (victim == nullptr) return;
        leave(*victim);
    }
}

/// The sender with the fewest running tasks is next, and equal senders take turns. The same rule
/// chooses among that sender's clients, each of which offers its oldest waiting task.
Scheduler::Entry* Scheduler::next_in_line(std::span<const Entry* const> passed_over) {
    Entry* next = nullptr;
    std::array<std::uint64_t, 4> best{};
    for (const auto& [sender_id, sender] : senders_) {
        for (const auto& [client_id, client] : sender.clients) {
            const std::array<std::uint64_t, 4> rank{sender.running, sender.admission_turn,
                                                    client.running, client.admission_turn};
            if (client.waiting.empty() || (next && rank >= best) || paused_.contains(client_id))
                continue;
            Entry* oldest = &entries_.at(*client.waiting.begin());
            if (std::ranges::count(passed_over, oldest) != 0) continue;
            next = oldest;
            best = rank;
        }
    }
    return next;
}

/// A task is preempted for a waiting one only if that makes the shares more even.
Scheduler::Entry* Scheduler::victim_for(const Entry& waiting) {
    Entry* victim = preemption_victim();
    if (victim && sender_of(*victim).running >= sender_of(waiting).running + 2) return victim;
    victim = preemption_victim(waiting.task.sender);
    if (victim && client_of(*victim).running >= client_of(waiting).running + 2) return victim;
    return nullptr;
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
    Sender& sender = sender_of(entry);
    Client& client = client_of(entry);
    client.waiting.erase(entry.id);
    sender.running++;
    client.running++;
    sender.admission_turn = client.admission_turn = ++clock_;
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

/// The youngest task of the busiest client of the busiest sender. The oldest task of all is chosen
/// only when it runs alone, so some task always runs to its end.
Scheduler::Entry* Scheduler::preemption_victim(std::optional<SenderId> among) {
    const auto load = [this](const Entry& entry) {
        return std::pair(sender_of(entry).running, client_of(entry).running);
    };
    Entry* victim = nullptr;
    for (Entry* entry : running_) {
        if (among && entry->task.sender != *among) continue;
        if (victim == nullptr || load(*entry) >= load(*victim)) victim = entry;
    }
    return victim;
}

/// Stops giving rows to a running task. Unless it has ended, this preempts it; if it has, `entry`
/// may be destroyed.
void Scheduler::leave(Entry& entry) {
    std::erase(running_, &entry);
    sender_of(entry).running--;
    client_of(entry).running--;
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
    entry.on_device = entry.discarded = false;
    if (!entry.ended) return enqueue(entry);
    drop_if_idle(entry.task.sender, entry.task.client);
    entries_.erase(TaskId{entry.id});
}

void Scheduler::drop_if_idle(SenderId sender_id, ClientId client_id) {
    const auto sender = senders_.find(sender_id);
    if (sender == senders_.end()) return;
    auto& clients = sender->second.clients;
    const auto client = clients.find(client_id);
    if (client != clients.end() && client->second.waiting.empty() && client->second.running == 0)
        clients.erase(client);
    if (clients.empty()) senders_.erase(sender);
}

}  // namespace coild::pipe
