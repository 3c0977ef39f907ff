#include "pipe/state/window_blocks.h"

#include <algorithm>

namespace coild::pipe {
namespace {

constexpr std::size_t window_block_tokens = kernels::kv_block_tokens;

/// A long prompt's blocks leave the window before they can be published. They wait in the cache,
/// where they may be evicted, under a key that only their own task looks for.
BlockKey waiting_key(std::uint64_t run, std::size_t block) {
    return {.tokens = {static_cast<model::Token>(block)}, .version = run};
}

}  // namespace

WindowBlocks::WindowBlocks(std::uint32_t slots, const WindowLimits& limits)
    : limits_(limits), pool_(limits.blocks), slots_(slots) {}

std::size_t WindowBlocks::first_seen_block(std::size_t position) const {
    return (position + 1 - std::min<std::size_t>(position + 1, limits_.positions)) /
           window_block_tokens;
}

bool WindowBlocks::has(std::span<const PrefixId> prefixes) const {
    return empty() || std::ranges::all_of(
                          prefixes.subspan(first_seen_block(prefixes.size() * window_block_tokens)),
                          [&](PrefixId prefix) { return pool_.has({prefix}); });
}

void WindowBlocks::share(std::uint32_t slot, std::span<const PrefixId> prefixes) {
    if (empty()) return;
    Slot& held = slots_.at(slot);
    held = {.first_held = first_seen_block(prefixes.size() * window_block_tokens),
            .shared = prefixes.size(),
            .run = ++last_run_};
    held.table.resize(held.first_held);
    for (const PrefixId prefix : prefixes.subspan(held.first_held))
        if (const auto hit = pool_.share({prefix})) held.table.push_back(hit->block);
}

void WindowBlocks::expect(std::uint32_t slot, std::uint32_t length, std::uint32_t branch) {
    slots_.at(slot).length = length;
    slots_.at(slot).branch = branch;
}

bool WindowBlocks::admit(std::uint32_t slot, std::uint32_t positions, std::size_t running) {
    if (empty()) return true;
    const Slot& held = slots_.at(slot);
    const std::size_t wanted =
        std::min(blocks_for(positions), held.first_held + limits_.held_blocks());
    // The rest of a longer prompt needs blocks only while its rows are queued.
    const std::size_t queued =
        std::min<std::size_t>(limits_.queued_blocks, blocks_for(positions) - wanted);
    const std::size_t spare = running == 0 ? 0 : running + queued;
    return wanted - held.table.size() + spare <= pool_.available() &&
           reserve(slot, static_cast<std::uint32_t>(wanted * window_block_tokens));
}

bool WindowBlocks::reserve(std::uint32_t slot, std::uint32_t positions) {
    return empty() || pool_.extend(slots_.at(slot).table, positions);
}

void WindowBlocks::publish(std::uint32_t slot, std::span<const PrefixId> prefixes,
                           std::size_t first) {
    const Slot& held = slots_.at(slot);
    for (std::size_t i = first; i < prefixes.size() && !empty(); i++) {
        if (i >= held.first_held) {
            pool_.publish(held.table.at(i), {prefixes[i]});
        } else if (const auto waiting = pool_.share(waiting_key(held.run, i))) {
            pool_.withdraw(waiting->block);
            pool_.publish(waiting->block, {prefixes[i]});
            pool_.release(waiting->block);
        }
    }
}

// A later task may start where this one started or branched off, or within a window of its
// prompt's end: it may have the same system prompt, or be a next turn that rewrites the reply.
bool WindowBlocks::is_worth_keeping(const Slot& held, std::size_t block) const {
    const std::size_t earliest = held.length - std::min(held.length, limits_.positions);
    return block < held.shared ||
           (block >= first_seen_block(held.branch) && block < held.branch / window_block_tokens) ||
           (block + 2 >= first_seen_block(earliest) && block < held.length / window_block_tokens);
}

void WindowBlocks::slide(std::uint32_t slot, std::uint32_t position, std::size_t published) {
    if (empty()) return;
    Slot& held = slots_.at(slot);
    // A next turn that keeps the reply starts at the last block boundary, or the one before.
    const std::size_t start = std::max<std::size_t>(position / window_block_tokens, 1) - 1;
    const std::size_t end =
        std::min(first_seen_block(start * window_block_tokens), held.table.size());
    for (; held.first_held < end; held.first_held++) {
        const BlockId block = held.table[held.first_held];
        if (!is_worth_keeping(held, held.first_held))
            pool_.withdraw(block);
        else if (held.first_held >= published)
            pool_.publish(block, waiting_key(held.run, held.first_held));
        pool_.release(block);
    }
}

void WindowBlocks::release(std::uint32_t slot) {
    Slot& held = slots_.at(slot);
    for (; held.table.size() > held.first_held; held.table.pop_back())
        pool_.release(held.table.back());
    held = {};
}

}  // namespace coild::pipe
