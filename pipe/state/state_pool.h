#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipe/api/state_part.h"
#include "pipe/api/stats.h"
#include "pipe/api/task.h"
#include "pipe/state/kv_blocks.h"
#include "pipe/state/snapshots.h"
#include "pipe/state/window_blocks.h"

namespace coild::pipe {

struct StateLimits {
    std::uint32_t slots = 0;
    std::uint32_t kv_blocks = 0;
    WindowLimits window;
    std::uint32_t snapshots = 0;  ///< 0 unless the model has a recurrent state.
};

/// State is shared only between tasks whose scopes are equal.
struct CacheScope {
    std::string salt;
    VersionId version = 0;
    std::uint32_t adapter = 0;

    bool operator==(const CacheScope&) const = default;
};

/// What a task found in the prefix cache. Lengths are in positions.
struct SharedPrefix {
    std::uint32_t length = 0;
    /// The next length at which state can be shared, if the task could use that much.
    std::optional<std::uint32_t> next_length;
};

struct BlockTable {
    std::span<const BlockId> blocks;
    std::uint32_t known = 0;  ///< The device already has this many entries.
};

/// What the device must be told about a slot's state before it runs the slot's next rows.
struct StateChanges {
    std::array<BlockTable, kernels::slot_tables> tables;
    std::optional<SnapshotId> restore;  ///< Where the recurrent state starts from.
    std::array<kernels::Save, kernels::max_saves> saves{};
};

/// Owns the state that a model keeps for the task in each slot, and the prefix cache through which
/// tasks share it. Callers deal only in slots, tokens and positions. The KV blocks, the sliding
/// windows and the snapshots of a recurrent state are hidden in here. It does no I/O and knows no
/// device.
///
/// A task calls share() and admit(), then reserve(), take_changes(), publish() and slide() as it
/// advances, and release() when no queued cycle names its slot any more.
class StatePool {
public:
    explicit StatePool(const StateLimits& limits);

    /// Whether a task of this many positions could run if it were alone.
    bool can_hold(std::uint64_t positions) const;

    /// Starts an empty slot on the longest cached prefix of `tokens`.
    SharedPrefix share(std::uint32_t slot, CacheScope scope, std::span<const Token> tokens);

    /// Reserves `positions` for a new task, but only if each of the `running` tasks is left room to
    /// grow. Otherwise the new task would be preempted at once.
    bool admit(std::uint32_t slot, std::uint32_t positions, std::size_t running);

    /// Says that an admitted task has `length` tokens, may reach `most` positions, and will publish
    /// them. The pool then keeps the snapshots and window blocks that later tasks need to reuse
    /// them.
    void expect(std::uint32_t slot, std::uint32_t length, std::uint32_t most);

    /// Makes room for the slot's first `positions`. If there is too little, the slot keeps what it
    /// could get and this returns false.
    bool reserve(std::uint32_t slot, std::uint32_t positions);

    /// Whether the `running` tasks can reserve for draft tokens and still all have enough blocks.
    bool has_room_for_drafts(std::size_t running) const;

    /// The changes since the last call. The view lasts until the slot's state next changes.
    StateChanges take_changes(std::uint32_t slot);

    /// Offers the state of `tokens`, which start at position 0, to later tasks. Call it only once
    /// the last of them has given finite logits. A NaN in a key or value reaches every later
    /// logit, unless a sliding window has left it behind.
    void publish(std::uint32_t slot, std::span<const Token> tokens);

    /// Says that all the slot's rows before `position` have run, so a window can leave some behind.
    void slide(std::uint32_t slot, std::uint32_t position);

    /// Call it before release() if the results of all the task's cycles have come back. `settled`
    /// is its position less the drafts that the last of them accepted.
    void finish(std::uint32_t slot, std::uint32_t settled);

    /// Call it when the slot's task has met a NaN. If that may have come from the prefix cache, the
    /// slot's prefix leaves the cache, so that no other task fails for it.
    void distrust(std::uint32_t slot);

    /// How many of the slot's positions came from the prefix cache or have been offered to it.
    std::uint32_t published(std::uint32_t slot) const;

    /// Empties the slot. What it published stays cached until the memory is needed.
    void release(std::uint32_t slot);

    /// Empties the prefix cache. Slots keep what they hold.
    void clear_cache();

    // These four, in state_parts.cpp, let a prefix be copied to and from a slower store. A list of
    // parts has the kinds in their order, and each kind in the order of its blocks.

    /// All that the prefix cache has of `tokens`.
    std::vector<StatePart> cached_parts(const CacheScope& scope,
                                        std::span<const Token> tokens) const;

    /// The parts to read from the other store, to get the longest prefix that it and the prefix
    /// cache can make together.
    std::vector<StatePart> missing_parts(const CacheScope& scope, std::span<const Token> tokens,
                                         const std::function<bool(StatePart)>& is_stored) const;

    /// Gives the part an id, unless a running task might need that memory.
    bool allocate_part(StatePart& part);

    /// Gives up allocated parts. They join the prefix cache if it has the blocks before them.
    void add_parts(const CacheScope& scope, std::span<const Token> tokens,
                   std::span<const StatePart> parts);

    /// Fills in the figures on the use of memory.
    void report(PipelineStats& stats) const;

private:
    struct Slot {
        CacheScope scope;
        std::vector<BlockId> blocks;
        std::array<std::uint32_t, kernels::slot_tables> known{};  ///< As in BlockTable.
        std::vector<PrefixId> prefixes;  ///< For each published block, the prefix that it ends.

        std::uint32_t branch = 0;            ///< Where its tokens left the cached KV blocks.
        std::optional<SnapshotId> restored;  ///< Held until the device is known to have read it.
        std::array<kernels::Save, kernels::max_saves> saves{};

        /// The key of the first block that is not published.
        BlockKey next_key(std::span<const Token> tokens) const;
    };

    std::vector<KvBlocks::Hit> cached_blocks(const CacheScope& scope,
                                             std::span<const Token> tokens) const;
    std::optional<std::uint32_t> find_part(StateKind kind, const KvBlocks::Hit& block) const;
    bool can_start_after(std::span<const PrefixId> prefixes) const;
    void end_save(Slot& held, kernels::Save& save, std::uint32_t position);

    KvBlocks blocks_;
    WindowBlocks windows_;
    Snapshots snapshots_;
    std::vector<Slot> slots_;
};

}  // namespace coild::pipe
