#include "pipe/state/snapshots.h"

#include <algorithm>
#include <utility>

namespace coild::pipe {

std::optional<SnapshotId> Snapshots::allocate() {
    const auto found = std::ranges::min_element(
        all_, {}, [](const Snapshot& one) { return std::pair(one.holders, one.last_use); });
    if (found == all_.end() || found->holders != 0) return std::nullopt;
    published_.erase(found->prefix);
    *found = {.holders = 1};
    return static_cast<SnapshotId>(found - all_.begin());
}

SnapshotId Snapshots::share(PrefixId prefix) {
    const SnapshotId id = published_.at(prefix);
    all_[id].holders++;
    return id;
}

void Snapshots::release(SnapshotId id, PrefixId prefix) {
    Snapshot& snapshot = all_.at(id);
    snapshot.holders--;
    if (prefix != 0 && published_.try_emplace(prefix, id).second) snapshot.prefix = prefix;
    if (snapshot.prefix != 0) snapshot.last_use = ++clock_;
}

void Snapshots::clear_cache() {
    published_.clear();
    for (Snapshot& snapshot : all_) snapshot = {snapshot.holders};
}

}  // namespace coild::pipe
