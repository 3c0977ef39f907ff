#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pipe/state/kv_blocks.h"

namespace coild::pipe {

using SnapshotId = std::uint32_t;

/// The allocator of the snapshots of a recurrent state. A published one is the state at the end of
/// a prefix. It stays until its memory is needed, and the least recently used is evicted first.
class Snapshots {
public:
    explicit Snapshots(std::uint32_t count) : all_(count) {}

    bool empty() const { return all_.empty(); }
    bool has(PrefixId prefix) const { return published_.contains(prefix); }

    /// Looks without taking a share.
    std::optional<SnapshotId> find(PrefixId prefix) const {
        return has(prefix) ? std::optional(published_.at(prefix)) : std::nullopt;
    }

    /// Gives none if all are held.
    std::optional<SnapshotId> allocate();

    /// Takes a share in the snapshot of a prefix that has one.
    SnapshotId share(PrefixId prefix);

    /// Gives up a hold. Unless `prefix` is 0, the snapshot is offered as the state at its end.
    void release(SnapshotId id, PrefixId prefix = 0);

    /// Withdraws all that are published. Those that are held stay with their holders.
    void clear_cache();

private:
    struct Snapshot {
        std::uint32_t holders = 0;
        PrefixId prefix = 0;
        std::uint64_t last_use = 0;  ///< 0 unless it is published.
    };

    std::vector<Snapshot> all_;
    std::map<PrefixId, SnapshotId> published_;
    std::uint64_t clock_ = 0;
};

}  // namespace coild::pipe
