#include "pipe/state/state_pool.h"

#include <algorithm>
#include <utility>

namespace coild::pipe {
namespace {

constexpr std::uint32_t block_tokens = kernels::kv_block_tokens;

// A chat template may write the end of a prompt differently once its turn is over, so the snapshot
// for the next turn is taken at least this far before the end.
constexpr std::uint32_t changing_tail_tokens = 8;

std::uint32_t block_boundary_before(std::uint32_t position) {
    return position / block_tokens * block_tokens;
}

}  // namespace

BlockKey StatePool::Slot::next_key(std::span<const Token> tokens) const {
    BlockKey key = prefixes.empty() ? BlockKey{0, {}, scope.salt, scope.version, scope.adapter}
                                    : BlockKey{prefixes.back()};
    std::ranges::copy(tokens.subspan(prefixes.size() * block_tokens, block_tokens),
                      key.tokens.begin());
    return key;
}

StatePool::StatePool(const StateLimits& limits)
    : blocks_(limits.kv_blocks),
      windows_(limits.slots, limits.window),
      snapshots_(limits.snapshots),
      slots_(limits.slots) {}

bool StatePool::can_hold(std::uint64_t positions) const {
    return blocks_for(positions) <= blocks_.count();
}

SharedPrefix StatePool::share(std::uint32_t slot, CacheScope scope, std::span<const Token> tokens) {
    Slot& held = slots_.at(slot);
    held.scope = std::move(scope);
    while (held.prefixes.size() < tokens.size() / block_tokens) {
        const auto hit = blocks_.share(held.next_key(tokens));
        if (!hit) break;
        held.blocks.push_back(hit->block);
        held.prefixes.push_back(hit->prefix);
    }
    held.branch = published(slot);
    for (; !can_start_after(held.prefixes); held.prefixes.pop_back()) {
        blocks_.release(held.blocks.back());
        held.blocks.pop_back();
    }
    windows_.share(slot, held.prefixes);
    if (!snapshots_.empty() && !held.prefixes.empty())
        held.restored = snapshots_.share(held.prefixes.back());
    // Another task may be about to leave the snapshot or the window that is missing at the branch.
    if (published(slot) < held.branch &&
        held.branch + block_tokens + changing_tail_tokens <= tokens.size())
        return {published(slot), held.branch};
    if (held.branch + block_tokens > tokens.size()) return {published(slot), std::nullopt};
    return {published(slot), held.branch + block_tokens};
}

bool StatePool::can_start_after(std::span<const PrefixId> prefixes) const {
    return prefixes.empty() ||
           ((snapshots_.empty() || snapshots_.has(prefixes.back())) && windows_.has(prefixes));
}

// A task saves up to three snapshots. One near the end of its prompt serves a next turn that
// rewrites the reply. One where it left the cached prefix serves other prompts that branch there.
// One at its last block boundary serves a next turn that keeps the reply.
void StatePool::expect(std::uint32_t slot, std::uint32_t length, std::uint32_t most) {
    Slot& held = slots_.at(slot);
    windows_.expect(slot, length, held.branch);
    const std::uint32_t end =
        block_boundary_before(length - std::min(length, changing_tail_tokens));
    const std::uint32_t branch = held.branch < end ? held.branch : 0;
    const std::pair<std::uint32_t, std::uint32_t> ranges[]{
        {end, end}, {branch, branch}, {std::max(end, published(slot)) + block_tokens, UINT32_MAX}};
    for (std::size_t i = 0; i < held.saves.size(); i++) {
        const auto [first, last] = ranges[i];
        if (first <= published(slot) || first > most) continue;
        if (const auto snapshot = snapshots_.allocate()) held.saves[i] = {*snapshot, first, last};
    }
}

bool StatePool::admit(std::uint32_t slot, std::uint32_t positions, std::size_t running) {
    const std::uint64_t missing = blocks_for(positions) - slots_.at(slot).blocks.size();
    return missing + running <= blocks_.available() && windows_.admit(slot, positions, running) &&
           blocks_.extend(slots_.at(slot).blocks, positions);
}

bool StatePool::reserve(std::uint32_t slot, std::uint32_t positions) {
    return blocks_.extend(slots_.at(slot).blocks, positions) && windows_.reserve(slot, positions);
}

bool StatePool::has_room_for_drafts(std::size_t running) const {
    // In one cycle a decoding task may need a block for its own row and another for its drafts.
    return blocks_.available() >= 2 * running &&
           (windows_.empty() || windows_.pool().available() >= 2 * running);
}

StateChanges StatePool::take_changes(std::uint32_t slot) {
    Slot& held = slots_.at(slot);
    const auto table = [&](std::size_t which, std::span<const BlockId> blocks) {
        const auto count = static_cast<std::uint32_t>(blocks.size());
        return BlockTable{blocks, std::exchange(held.known.at(which), count)};
    };
    const BlockTable full = table(kernels::table_full, held.blocks);
    return {{full, table(kernels::table_windowed, windows_.table(slot))},
            full.known == 0 ? held.restored : std::nullopt,
            held.saves};
}

void StatePool::publish(std::uint32_t slot, std::span<const Token> tokens) {
    Slot& held = slots_.at(slot);
    const std::size_t first = held.prefixes.size();
    while (held.prefixes.size() < tokens.size() / block_tokens)
        held.prefixes.push_back(
            blocks_.publish(held.blocks.at(held.prefixes.size()), held.next_key(tokens)));
    windows_.publish(slot, held.prefixes, first);
    if (const auto read = std::exchange(held.restored, std::nullopt)) snapshots_.release(*read);
    for (kernels::Save& save : held.saves)
        if (save.last <= tokens.size()) end_save(held, save, save.last);
}

void StatePool::slide(std::uint32_t slot, std::uint32_t position) {
    windows_.slide(slot, position, slots_.at(slot).prefixes.size());
}

void StatePool::finish(std::uint32_t slot, std::uint32_t settled) {
    Slot& held = slots_.at(slot);
    for (kernels::Save& save : held.saves) end_save(held, save, block_boundary_before(settled));
}

/// Releases the snapshot, and publishes it if it holds the state at `position`.
void StatePool::end_save(Slot& held, kernels::Save& save, std::uint32_t position) {
    if (save.last == 0) return;
    const std::size_t blocks = position / block_tokens;
    const bool holds =
        position >= save.first && position <= save.last && blocks <= held.prefixes.size();
    snapshots_.release(save.snapshot, holds ? held.prefixes[blocks - 1] : 0);
    save = {};
}

void StatePool::clear_cache() {
    blocks_.clear_cache();
    windows_.clear_cache();
    snapshots_.clear_cache();
}

void StatePool::distrust(std::uint32_t slot) {
    if (windows_.empty()) return;
    for (const BlockId block : slots_.at(slot).blocks) blocks_.withdraw(block);
}

std::uint32_t StatePool::published(std::uint32_t slot) const {
    return static_cast<std::uint32_t>(slots_.at(slot).prefixes.size()) * block_tokens;
}

void StatePool::release(std::uint32_t slot) {
    Slot& held = slots_.at(slot);
    // The last block goes first, so that the cache evicts the end of a prefix before its start.
    for (; !held.blocks.empty(); held.blocks.pop_back()) blocks_.release(held.blocks.back());
    windows_.release(slot);
    held.known = {};
    held.prefixes.clear();
    if (const auto unread = std::exchange(held.restored, std::nullopt)) snapshots_.release(*unread);
    for (kernels::Save& save : held.saves) end_save(held, save, 0);
}

void StatePool::report(PipelineStats& stats) const {
    stats.kv_blocks = blocks_.count();
    stats.kv_blocks_used = blocks_.count() - blocks_.available();
    stats.kv_blocks_cached = blocks_.cached();
    stats.window_blocks = windows_.pool().count();
    stats.window_blocks_used = windows_.pool().count() - windows_.pool().available();
}

}  // namespace coild::pipe
