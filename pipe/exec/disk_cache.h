#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pipe/api/task.h"
#include "pipe/device/completion_signal.h"
#include "pipe/disk/prefix_store.h"
#include "pipe/machine/machine.h"
#include "pipe/state/state_pool.h"

namespace coild::pipe {

/// Some tokens from a task's start, and all else that their state depends on.
class StoredPrefix {
public:
    StoredPrefix(CacheScope cache_scope, const std::string& fingerprint, std::vector<Token> prompt);

    /// The name of a part's file. It is a SHA-256, so no client can make two prefixes share one.
    std::string name(StatePart part);

    CacheScope scope;
    std::vector<Token> tokens;

private:
    std::vector<std::string> digests_;  // Of the first 0, 1, 2 ... blocks, as far as needed.
};

/// Copies prompts' state from the prefix cache to the disk and back, beside a running pipeline. The
/// copies go through the cycles' queue, so one that is enqueued sees a block before any later cycle
/// can reuse it. They are made in rounds, which bounds both memory and the delay of cycles.
class DiskCache {
public:
    DiskCache(const Machine& machine, StatePool& state, std::shared_ptr<PrefixStore> store,
              const Executor& executor);

    /// Whether the disk would let a task start later in this prefix than memory alone does.
    bool can_extend(StoredPrefix& prefix) const;

    /// Brings what it can of a task's prompt into the prefix cache, and then calls `done`.
    void restore(TaskId task, StoredPrefix prefix, std::function<void()> done);
    /// Drops the task's restore, unless it has begun.
    void cancel_restore(TaskId task) { restores_.erase(task); }

    /// Writes what the prefix cache has of it, some time later.
    void save(StoredPrefix prefix);

    /// Empties the store. Call it after a fault, since the saved state may be wrong.
    void clear();

    /// run() does the copies until finish() is called, which yields until the queued saves are
    /// done.
    void run(const Yield& yield);
    void finish(const Yield& yield);

    std::uint64_t restored_tokens() const { return restored_tokens_; }

private:
    struct Restore {
        StoredPrefix prefix;
        std::function<void()> done;
    };

    struct Save {
        StoredPrefix prefix;
        std::optional<StatePart> last_written;
    };

    /// A part, its file, and its place in the round's memory.
    struct Transfer {
        StatePart part;
        std::string name;
        std::span<std::byte> bytes;
    };

    std::vector<StatePart> missing_parts(StoredPrefix& prefix) const;
    std::vector<Transfer> plan_round(StoredPrefix& prefix, std::span<const StatePart> parts);
    void restore_now(StoredPrefix& prefix, const Yield& yield);
    bool send_round(const StoredPrefix& prefix, std::span<Transfer> round, const Yield& yield);
    bool save_round(Save& save, const Yield& yield);
    bool copy_on_device(const std::function<void(Events&)>& enqueue, const Yield& yield);

    const Machine& machine_;
    StatePool& state_;
    std::shared_ptr<PrefixStore> store_;
    CompletionSignal completions_;
    Signal changed_;
    std::map<TaskId, Restore> restores_;
    std::deque<Save> saves_;
    std::vector<std::byte> round_memory_;
    std::uint64_t clearings_ = 0, restored_tokens_ = 0;
    bool finishing_ = false, finished_ = false;
};

}  // namespace coild::pipe
