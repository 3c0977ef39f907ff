// The half of the scheduler that hands out slots and blocks, and takes them back.
#include <algorithm>

#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {
namespace {

constexpr std::size_t block_tokens = kernels::kv_block_tokens;

std::size_t blocks_for(std::size_t positions) {
    return (positions + block_tokens - 1) / block_tokens;
}

}  // namespace

BlockKey Scheduler::Entry::next_key() const {
    BlockKey key = published == 0 ? BlockKey{0, {}, task.cache_salt, version} : BlockKey{prefix};
    std::copy_n(tokens.data() + published * block_tokens, block_tokens, key.tokens.begin());
    return key;
}

void Scheduler::admit() {
    std::vector<const Client*> passed_over;
    for (;;) {
        // The client with the fewest running tasks is next; equals take turns.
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

        // Make room only where that evens out the clients' shares.
        Entry* victim = leaving_ == 0 ? preemption_victim() : nullptr;
        if (victim == nullptr || clients_.at(victim->task.client).running < next->running + 2)
            return;
        leave(*victim);
    }
}

Scheduler::Admission Scheduler::try_admit(Entry& entry) {
    if (free_slots_.empty()) return Admission::no_room;

    const std::size_t shareable = entry.first_needed() / block_tokens;
    while (entry.published < shareable) {
        const auto hit = blocks_.share(entry.next_key());
        if (!hit) break;
        entry.blocks.push_back(hit->block);
        entry.prefix = hit->prefix;
        entry.published++;
    }
    const bool awaits_prefix = entry.published < shareable && is_being_computed(entry);
    // Each running task keeps a block to grow into, or the newcomer would at once be set aside.
    const std::size_t needed = blocks_for(entry.tokens.size());
    if (awaits_prefix || needed - entry.blocks.size() + running_.size() > blocks_.available()) {
        release_blocks(entry);
        return awaits_prefix ? Admission::awaits_prefix : Admission::no_room;
    }
    while (entry.blocks.size() < needed) entry.blocks.push_back(blocks_.allocate());

    entry.phase = Phase::running;
    entry.slot = free_slots_.back();
    free_slots_.pop_back();
    entry.position = entry.published * kernels::kv_block_tokens;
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

/// Whether a running task will soon publish the next block that `entry` needs. Waiting for it is
/// how the choices of one request, and requests that arrive together, compute a common prompt once.
/// A task publishes at its prompt's end, so that must be nearer than the wait saves, or than a
/// cycle.
bool Scheduler::is_being_computed(const Entry& entry) const {
    const std::size_t known = entry.published * block_tokens;
    return std::ranges::any_of(running_, [&](const Entry* other) {
        if (other->published > entry.published || other->version != entry.version ||
            other->task.pooling || other->task.cache_salt != entry.task.cache_salt)
            return false;
        const std::size_t common =
            std::ranges::mismatch(entry.tokens, other->tokens).in1 - entry.tokens.begin();
        return common >= known + block_tokens &&
               other->tokens.size() - common <=
                   std::max<std::size_t>(limits_.max_rows, common - known);
    });
}

/// Gets a running task the blocks for `positions`, setting tasks aside if it must, itself included.
bool Scheduler::reserve(Entry& entry, std::uint32_t positions) {
    while (entry.blocks.size() < blocks_for(positions)) {
        if (blocks_.available() != 0) {
            entry.blocks.push_back(blocks_.allocate());
            continue;
        }
        if (leaving_ != 0) return false;  // Blocks are on their way back.
        leave(*preemption_victim());
        if (entry.phase != Phase::running) return false;
    }
    return true;
}

/// The youngest task of the client that has the most. That is the oldest of all only when it is the
/// only one, so some task always runs to its end.
Scheduler::Entry* Scheduler::preemption_victim() {
    const auto found = std::ranges::max_element(
        running_.rbegin(), running_.rend(), {},
        [&](const Entry* entry) { return clients_.at(entry->task.client).running; });
    return found == running_.rend() ? nullptr : *found;
}

/// Stops giving a running task rows. If it has ended, `entry` may be gone on return.
void Scheduler::leave(Entry& entry) {
    std::erase(running_, &entry);
    clients_.at(entry.task.client).running--;
    entry.phase = Phase::leaving;
    leaving_++;
    if (!entry.ended) totals_.preemptions++;
    settle(entry);
}

/// Takes back what a leaving task holds, unless a queued cycle still names it.
void Scheduler::settle(Entry& entry) {
    if (entry.queued_rows != 0) return;
    leaving_--;
    release_blocks(entry);
    free_slots_.push_back(entry.slot);
    entry.phase = Phase::waiting;
    entry.distrusted = false;
    const ClientId client = entry.task.client;
    if (entry.ended)
        entries_.erase(TaskId{entry.id});
    else
        clients_[client].waiting.insert(entry.id);
    drop_if_idle(client);
}

void Scheduler::release_blocks(Entry& entry) {
    // From the end, so that the cache forgets the end of a prefix before its start.
    for (; !entry.blocks.empty(); entry.blocks.pop_back()) blocks_.release(entry.blocks.back());
    entry.blocks_sent = entry.published = 0;
    entry.prefix = 0;
}

void Scheduler::drop_if_idle(ClientId id) {
    const auto found = clients_.find(id);
    if (found == clients_.end()) return;
    const Client& client = found->second;
    if (client.waiting.empty() && client.running == 0 && !client.paused) clients_.erase(found);
}

}  // namespace coild::pipe
