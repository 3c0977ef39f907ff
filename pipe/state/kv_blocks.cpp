#include "pipe/state/kv_blocks.h"

#include <numeric>
#include <stdexcept>
#include <utility>

namespace coild::pipe {

KvBlocks::KvBlocks(std::uint32_t count) : blocks_(count), free_(count) {
    std::iota(free_.rbegin(), free_.rend(), 0);
}

BlockId KvBlocks::allocate() {
    if (available() == 0) throw std::logic_error("No KV block is available.");
    if (free_.empty()) {
        free_.push_back(idle_.front());
        idle_.pop_front();
    }
    const BlockId id = free_.back();
    free_.pop_back();
    if (blocks_[id].entry) published_.erase(*blocks_[id].entry);
    blocks_[id] = {.holders = 1};
    return id;
}

bool KvBlocks::extend(std::vector<BlockId>& table, std::uint32_t positions) {
    while (table.size() < blocks_for(positions)) {
        if (available() == 0) return false;
        table.push_back(allocate());
    }
    return true;
}

std::optional<KvBlocks::Hit> KvBlocks::find(const BlockKey& key) const {
    const auto found = published_.find(key);
    return found == published_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<KvBlocks::Hit> KvBlocks::share(const BlockKey& key) {
    const std::optional<Hit> hit = find(key);
    if (!hit) return std::nullopt;
    Block& block = blocks_[hit->block];
    if (block.holders++ == 0) idle_.erase(block.idle_entry);
    return hit;
}

void KvBlocks::release(BlockId id) {
    Block& block = blocks_.at(id);
    if (block.holders == 0) throw std::logic_error("A KV block was released twice.");
    if (--block.holders != 0) return;
    if (block.entry)
        block.idle_entry = idle_.insert(idle_.end(), id);
    else
        free_.push_back(id);
}

PrefixId KvBlocks::publish(BlockId id, BlockKey key) {
    // If the key is already published, that block holds the same bits, and only one of them counts.
    const auto [entry, added] = published_.try_emplace(std::move(key), Hit{id, ++last_prefix_});
    const BlockId twin = entry->second.block;
    if (!added && blocks_[twin].holders == 0) {
        // No task holds the older copy, so it would be evicted first, and the blocks published
        // after it could no longer be found. The new copy takes its place.
        idle_.erase(blocks_[twin].idle_entry);
        blocks_[twin].entry.reset();
        free_.push_back(twin);
        entry->second.block = id;
    }
    if (entry->second.block == id) blocks_.at(id).entry = entry;
    return entry->second.prefix;
}

void KvBlocks::withdraw(BlockId id) {
    if (const auto entry = std::exchange(blocks_.at(id).entry, std::nullopt))
        published_.erase(*entry);
}

void KvBlocks::clear_cache() {
    for (const auto& [key, hit] : published_) blocks_[hit.block].entry.reset();
    published_.clear();
    free_.insert(free_.end(), idle_.begin(), idle_.end());
    idle_.clear();
}

}  // namespace coild::pipe
