// The half of the state pool that lets prefixes be copied to and from a slower store.
#include <algorithm>

#include "pipe/state/state_pool.h"

namespace coild::pipe {

std::vector<KvBlocks::Hit> StatePool::cached_blocks(const CacheScope& scope,
                                                    std::span<const Token> tokens) const {
    std::vector<KvBlocks::Hit> hits;
    for (Slot chain{scope}; hits.size() < tokens.size() / kernels::kv_block_tokens;) {
        const auto hit = blocks_.find(chain.next_key(tokens));
        if (!hit) break;
        hits.push_back(*hit);
        chain.prefixes.push_back(hit->prefix);
    }
    return hits;
}

std::optional<std::uint32_t> StatePool::find_part(StateKind kind,
                                                  const KvBlocks::Hit& block) const {
    if (kind == StateKind::full) return block.block;
    if (kind == StateKind::snapshot) return snapshots_.find(block.prefix);
    const auto hit = windows_.pool().find({block.prefix});
    return hit ? std::optional(hit->block) : std::nullopt;
}

std::vector<StatePart> StatePool::cached_parts(const CacheScope& scope,
                                               std::span<const Token> tokens) const {
    const std::vector<KvBlocks::Hit> hits = cached_blocks(scope, tokens);
    std::vector<StatePart> parts;
    for (const StateKind kind : {StateKind::full, StateKind::windowed, StateKind::snapshot}) {
        for (std::uint32_t block = 0; block < hits.size(); block++)
            if (const auto id = find_part(kind, hits[block])) parts.push_back({kind, block, *id});
    }
    return parts;
}

std::vector<StatePart> StatePool::missing_parts(
    const CacheScope& scope, std::span<const Token> tokens,
    const std::function<bool(StatePart)>& is_stored) const {
    const std::vector<KvBlocks::Hit> hits = cached_blocks(scope, tokens);
    std::vector<StatePart> missing;
    // Returns false if a part is in neither place. It tries the last block first, to fail early.
    const auto add = [&](StateKind kind, std::size_t first, std::size_t end) {
        for (auto block = static_cast<std::uint32_t>(end); block-- > first;) {
            if (block < hits.size() && find_part(kind, hits[block])) continue;
            if (!is_stored({kind, block})) return false;
            missing.push_back({kind, block});
        }
        return true;
    };
    auto count = static_cast<std::uint32_t>(hits.size());
    while (count < tokens.size() / kernels::kv_block_tokens && is_stored({StateKind::full, count}))
        count++;
    for (; count != 0; count--, missing.clear()) {
        const std::size_t seen =
            windows_.first_seen_block(std::size_t{count} * kernels::kv_block_tokens);
        if ((snapshots_.empty() || add(StateKind::snapshot, count - 1, count)) &&
            (windows_.empty() || add(StateKind::windowed, seen, count)) &&
            add(StateKind::full, hits.size(), count))
            break;
    }
    std::ranges::reverse(missing);
    return missing;
}

bool StatePool::allocate_part(StatePart& part) {
    if (part.kind == StateKind::snapshot) {
        const std::optional<SnapshotId> id = snapshots_.allocate();
        part.id = id.value_or(0);
        return id.has_value();
    }
    KvBlocks& pool = part.kind == StateKind::full ? blocks_ : windows_.pool();
    const auto running =
        std::ranges::count_if(slots_, [](const Slot& slot) { return !slot.blocks.empty(); });
    if (pool.available() <= 2 * running) return false;
    part.id = pool.allocate();
    return true;
}

void StatePool::add_parts(const CacheScope& scope, std::span<const Token> tokens,
                          std::span<const StatePart> parts) {
    Slot chain{scope};
    while (chain.prefixes.size() < tokens.size() / kernels::kv_block_tokens) {
        const BlockKey key = chain.next_key(tokens);
        std::optional<KvBlocks::Hit> hit;
        if (!parts.empty() && parts[0].kind == StateKind::full &&
            parts[0].block == chain.prefixes.size()) {
            hit = {parts[0].id, blocks_.publish(parts[0].id, key)};
            parts = parts.subspan(1);
        } else {
            hit = blocks_.share(key);
        }
        if (!hit) break;
        chain.blocks.push_back(hit->block);
        chain.prefixes.push_back(hit->prefix);
    }
    for (const auto& [kind, block, id] : parts) {
        const PrefixId prefix = block < chain.prefixes.size() ? chain.prefixes[block] : 0;
        if (kind == StateKind::snapshot) {
            snapshots_.release(id, prefix);
        } else if (kind == StateKind::windowed) {
            if (prefix != 0) windows_.pool().publish(id, {prefix});
            windows_.pool().release(id);
        } else {
            blocks_.release(id);
        }
    }
    for (; !chain.blocks.empty(); chain.blocks.pop_back()) blocks_.release(chain.blocks.back());
}

}  // namespace coild::pipe
