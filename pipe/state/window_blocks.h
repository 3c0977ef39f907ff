#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipe/api/window_limits.h"
#include "pipe/state/kv_blocks.h"

namespace coild::pipe {

/// The KV blocks of the layers that have a sliding window. A task holds only those that its next
/// rows see, and gives the rest back. The prefix cache keeps them only around the places where a
/// later task is likely to start.
///
/// `prefixes` has an entry for each of a task's published blocks: the prefix that it ends. For a
/// model without windows, every call succeeds and does nothing.
class WindowBlocks {
public:
    WindowBlocks(std::uint32_t slots, const WindowLimits& limits);

    bool empty() const { return limits_.positions == 0; }
    const KvBlocks& pool() const { return pool_; }
    KvBlocks& pool() { return pool_; }

    /// The first block that the row at `position` sees.
    std::size_t first_seen_block(std::size_t position) const;

    /// Whether the cache has all that the row after `prefixes` sees.
    bool has(std::span<const PrefixId> prefixes) const;
    /// Starts an empty slot after `prefixes`, which the cache must have.
    void share(std::uint32_t slot, std::span<const PrefixId> prefixes);

    /// Says that the slot's prompt has `length` tokens, and left a cached prefix at `branch`.
    void expect(std::uint32_t slot, std::uint32_t length, std::uint32_t branch);

    /// As in StatePool. A new task reserves no more than a window's worth.
    bool admit(std::uint32_t slot, std::uint32_t positions, std::size_t running);
    bool reserve(std::uint32_t slot, std::uint32_t positions);

    /// Offers the slot's blocks from number `first` on to later tasks.
    void publish(std::uint32_t slot, std::span<const PrefixId> prefixes, std::size_t first);

    /// Gives back the blocks that no row from `position` on sees.
    void slide(std::uint32_t slot, std::uint32_t position, std::size_t published);

    void release(std::uint32_t slot);
    void clear_cache() { pool_.clear_cache(); }

    /// Entries before the window are stale. The kernels may read those blocks, but use nothing.
    std::span<const BlockId> table(std::uint32_t slot) const { return slots_.at(slot).table; }

private:
    struct Slot {
        std::vector<BlockId> table;
        std::size_t first_held = 0;
        std::size_t shared = 0;  ///< How many blocks its cached prefix had.
        std::uint32_t length = 0, branch = 0;
        std::uint64_t run = 0;  ///< Differs for each task that has had the slot.
    };

    bool is_worth_keeping(const Slot& held, std::size_t block) const;

    WindowLimits limits_;
    KvBlocks pool_;
    std::vector<Slot> slots_;
    std::uint64_t last_run_ = 0;
};

}  // namespace coild::pipe
