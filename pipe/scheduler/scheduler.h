#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "pipe/api/stats.h"
#include "pipe/api/task.h"
#include "pipe/scheduler/batch.h"
#include "pipe/state/kv_blocks.h"

namespace coild::pipe {

struct SchedulerLimits {
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t max_logit_rows = 0;
    std::uint32_t kv_blocks = 0;    ///< Enough for the longest task, at least.
    std::uint32_t speculation = 0;  ///< Guesses may fill a cycle up to this many rows.
};

/// Decides which tasks get which rows, slots and blocks. It does no I/O and knows no device.
/// Batches come back, through retire() or fail(), in the order in which they were made.
class Scheduler {
public:
    explicit Scheduler(const SchedulerLimits& limits);

    /// The task must need at least one row.
    TaskId submit(Task task, VersionId version = 0);
    void cancel(TaskId id);
    void set_paused(ClientId client, bool paused);

    /// Fills `batch`, and returns false if no task can have a row before a queued cycle is back.
    /// While tasks of several versions run, the versions take turns.
    bool next_batch(Batch& batch);

    /// Each adds the tasks' news to `outputs`.
    void retire(const Batch& batch, const CycleResults& cycle, std::vector<TaskOutput>& outputs);
    void fail(const Batch& batch, std::string_view fault, std::vector<TaskOutput>& outputs);

    /// Forgets all keys and values: the prefix cache is emptied, and running tasks start again from
    /// their tokens. Their queued cycles count for nothing.
    void distrust_cache();

    /// A task's prompt and the output that has come back, while a queued cycle names it.
    std::span<const Token> tokens(TaskId id) const { return entries_.at(id).tokens; }

    PipelineStats stats() const;

private:
    /// A waiting task holds nothing. A running one has a slot and blocks, and gets rows. A leaving
    /// one keeps them until its last queued cycle is back, and then ends or waits again.
    enum class Phase { waiting, running, leaving };

    struct Entry {
        TaskId id = 0;
        Task task;
        std::vector<Token> tokens;   ///< The prompt, and the output that has come back.
        std::uint32_t reported = 0;  ///< The index of the next token that gets a result.
        std::uint32_t last_row = 0;  ///< One past the last position that can need a row.
        VersionId version = 0;
        std::optional<std::uint32_t> cached_tokens;
        Phase phase = Phase::waiting;
        bool ended = false;
        bool distrusted = false;  ///< Its queued cycles are behind a fault, and count for nothing.

        std::uint32_t slot = 0;
        std::vector<BlockId> blocks;
        std::uint32_t blocks_sent = 0;
        std::uint32_t published = 0;  ///< How many of the blocks make up `prefix`.
        PrefixId prefix = 0;
        std::uint32_t position = 0;       ///< As of the last cycle that came back.
        std::uint32_t queued_rows = 0;    ///< Granted since then.
        std::uint32_t queued_drafts = 0;  ///< Likewise. They may each take it one further.
        std::uint64_t turn = 0;           ///< When it last got rows.

        std::uint32_t reach() const { return position + queued_rows; }
        std::uint32_t furthest(std::uint32_t more) const;
        std::uint32_t rows_wanted() const;
        std::uint32_t first_needed() const;
        BlockKey next_key() const;
    };

    struct Client {
        std::set<TaskId> waiting;
        std::uint32_t running = 0;
        bool paused = false;
        std::uint64_t admission_turn = 0, prompt_turn = 0;
    };

    // admission.cpp: who holds slots and blocks.
    void admit();
    enum class Admission { admitted, no_room, awaits_prefix };
    Admission try_admit(Entry& entry);
    bool is_being_computed(const Entry& entry) const;
    bool reserve(Entry& entry, std::uint32_t positions);
    Entry* preemption_victim();
    void leave(Entry& entry);
    void settle(Entry& entry);
    void release_blocks(Entry& entry);
    void drop_if_idle(ClientId client);

    // scheduler.cpp: who gets rows, and what comes back.
    struct Budget {
        std::uint32_t rows, logit_rows;
    };
    void fill(VersionId version, Batch& batch);
    std::uint32_t draft_rows_each() const;
    void grant(Entry& entry, std::uint32_t draft_rows, Budget& budget, Batch& batch);
    Entry& take_back(const Grant& grant);
    TaskOutput advance(Entry& entry, const kernels::ControlPage& page,
                       std::span<const TokenResult> results);

    SchedulerLimits limits_;
    KvBlocks blocks_;
    std::map<TaskId, Entry> entries_;
    std::map<ClientId, Client> clients_;
    std::vector<Entry*> running_;  // Oldest first.
    std::vector<std::uint32_t> free_slots_;
    std::uint32_t leaving_ = 0;
    TaskId last_id_ = 0;
    std::uint64_t clock_ = 0;
    VersionId last_version_ = 0;
    PipelineStats totals_;
    std::vector<Entry*> decoding_, prompting_;  // Kept so that a cycle allocates nothing.
    std::vector<VersionId> versions_;           // Likewise.
};

}  // namespace coild::pipe
