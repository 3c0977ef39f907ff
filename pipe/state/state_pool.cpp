#include "pipe/state/state_pool.h"

#include <algorithm>
#include <utility>

namespace coild::pipe {
namespace {

constexpr std::uint32_t block_tokens = kernels::kv_block_tokens;

std::uint64_t blocks_for(std::uint64_t positions) {
    return (positions + block_tokens - 1) / block_tokens;
}

}  // namespace

BlockKey StatePool::Slot::next_key(std::span<const Token> tokens) const {
    BlockKey key =
        published_blocks == 0 ? BlockKey{0, {}, scope.salt, scope.version} : BlockKey{prefix};
    std::ranges::copy(tokens.subspan(std::size_t{published_blocks} * block_tokens, block_tokens),
                      key.tokens.begin());
    return key;
}

StatePool::StatePool(const StateLimits& limits)
    : blocks_(limits.kv_blocks), slots_(limits.slots), has_windows_(limits.has_windows) {}

bool StatePool::can_hold(std::uint64_t positions) const {
    return blocks_for(positions) <= blocks_.count();
}

SharedPrefix StatePool::share(std::uint32_t slot, CacheScope scope, std::span<const Token> tokens) {
    Slot& held = slots_.at(slot);
    held.scope = std::move(scope);
    while (held.published_blocks < tokens.size() / block_tokens) {
        const auto hit = blocks_.share(held.next_key(tokens));
        if (!hit) return {published(slot), published(slot) + block_tokens};
        held.blocks.push_back(hit->block);
        held.prefix = hit->prefix;
        held.published_blocks++;
    }
    return {published(slot), std::nullopt};
}

bool StatePool::admit(std::uint32_t slot, std::uint32_t positions, std::size_t running) {
    const std::uint64_t missing = blocks_for(positions) - slots_.at(slot).blocks.size();
    return missing + running <= blocks_.available() && reserve(slot, positions);
}

bool StatePool::reserve(std::uint32_t slot, std::uint32_t positions) {
    std::vector<BlockId>& table = slots_.at(slot).blocks;
    while (table.size() < blocks_for(positions)) {
        if (blocks_.available() == 0) return false;
        table.push_back(blocks_.allocate());
    }
    return true;
}

bool StatePool::has_room_for_drafts(std::size_t running) const {
    // In one cycle a decoding task may need a block for its own row and another for its drafts.
    return blocks_.available() >= 2 * running;
}

StateChanges StatePool::take_changes(std::uint32_t slot) {
    Slot& held = slots_.at(slot);
    const auto count = static_cast<std::uint32_t>(held.blocks.size());
    return {held.blocks, std::exchange(held.known_blocks, count)};
}

void StatePool::publish(std::uint32_t slot, std::span<const Token> tokens) {
    Slot& held = slots_.at(slot);
    for (; held.published_blocks < tokens.size() / block_tokens; held.published_blocks++)
        held.prefix = blocks_.publish(held.blocks.at(held.published_blocks), held.next_key(tokens));
}

void StatePool::distrust(std::uint32_t slot) {
    if (!has_windows_) return;
    for (const BlockId block : slots_.at(slot).blocks) blocks_.withdraw(block);
}

std::uint32_t StatePool::published(std::uint32_t slot) const {
    return slots_.at(slot).published_blocks * block_tokens;
}

void StatePool::release(std::uint32_t slot) {
    Slot& held = slots_.at(slot);
    // The last block goes first, so that the cache evicts the end of a prefix before its start.
    for (; !held.blocks.empty(); held.blocks.pop_back()) blocks_.release(held.blocks.back());
    held.known_blocks = held.published_blocks = 0;
    held.prefix = 0;
}

void StatePool::report(PipelineStats& stats) const {
    stats.kv_blocks = blocks_.count();
    stats.kv_blocks_used = blocks_.count() - blocks_.available();
    stats.kv_blocks_cached = blocks_.cached();
}

}  // namespace coild::pipe
