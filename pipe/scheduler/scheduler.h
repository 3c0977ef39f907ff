#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "pipe/api/stats.h"
#include "pipe/api/task.h"
#include "pipe/scheduler/batch.h"
#include "pipe/state/state_pool.h"

namespace coild::pipe {

struct SchedulerLimits {
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t max_logit_rows = 0;
    std::uint32_t speculation = 0;  ///< Draft tokens may fill a cycle up to this many rows.
    std::uint32_t decoding_rows = UINT32_MAX;  ///< A lower cap on rows while any task is decoding.
    /// For an encoder: a task gets all its rows in one cycle, and shares no prefix.
    bool whole_prompts = false;
    /// Whether a draft model runs at the end of a cycle, and so writes state beyond its rows.
    bool drafts_ahead = false;
    /// How many devices a cycle passes through. With several, a row is granted only once the host
    /// knows its token, and the decoding tasks are shared among as many cycles.
    std::uint32_t stages = 1;
};

/// Decides which tasks get slots and rows. It does no I/O and knows no device, and leaves the
/// tasks' state to a StatePool. Batches must come back, through retire() or fail(), in the order in
/// which they were made.
class Scheduler {
public:
    /// `state` must have a slot for each of `max_tasks`.
    Scheduler(const SchedulerLimits& limits, StatePool& state);

    /// Throws std::invalid_argument if the task needs no row, or could never fit.
    /// A task that is `held` is not admitted until release() is called.
    TaskId submit(Task task, VersionId version = 0, bool held = false);
    /// Does nothing if the task has been cancelled.
    void release(TaskId id);
    void cancel(TaskId id);
    void set_paused(ClientId client, bool paused);

    /// Fills `batch`, and returns false if no task can have a row before a queued cycle is back.
    /// While tasks of several versions run, the versions take turns.
    bool next_batch(Batch& batch);

    /// Both append what the batch's tasks are to be told to `outputs`.
    void retire(const Batch& batch, const CycleResults& cycle, std::vector<TaskOutput>& outputs);
    void fail(const Batch& batch, std::string_view fault, std::vector<TaskOutput>& outputs);

    /// Discards all state that has been computed: the prefix cache is emptied, and running tasks
    /// are recomputed from their tokens. The results of their queued cycles are ignored.
    void discard_state();

    /// A task's prompt and the output that has come back. A queued cycle must name the task.
    std::span<const Token> tokens(TaskId id) const { return entries_.at(id).tokens; }

    PipelineStats stats() const;

private:
    /// A held or waiting task has nothing. A running one has a slot and state, and gets rows. A
    /// leaving one keeps them until its last queued cycle is back, and then ends or waits again.
    enum class Phase { held, waiting, running, leaving };

    struct Entry {
        TaskId id = 0;
        Task task;
        std::vector<Token> tokens;       ///< The prompt, and the output that has come back.
        std::uint32_t next_result = 0;   ///< The index of the next token that gets a result.
        std::uint32_t end_position = 0;  ///< One past the last position that can need a row.
        VersionId version = 0;
        std::optional<std::uint32_t> cached_tokens;  ///< Set at its first admission.
        Phase phase = Phase::waiting;
        bool whole = false;  ///< See SchedulerLimits::whole_prompts.
        bool ended = false;
        bool discarded = false;  ///< Its queued cycles are behind a fault, and will be ignored.

        std::uint32_t slot = 0;
        bool on_device = false;           ///< Whether a cycle has written it into that slot.
        std::uint32_t position = 0;       ///< As of the last cycle that came back.
        std::uint32_t settled = 0;        ///< The same, less the drafts that the cycle accepted.
        std::uint32_t queued_rows = 0;    ///< Granted since then.
        std::uint32_t queued_drafts = 0;  ///< Draft rows granted since then.
        std::uint64_t turn = 0;           ///< When it last got rows.

        CacheScope scope() const { return {task.cache_salt, version, task.adapter}; }
        /// The position after the queued cycles, if they accept no draft token.
        std::uint32_t min_position() const { return position + queued_rows; }
        /// The position after them and `more` rows, if they accept every draft token.
        std::uint32_t max_position(std::uint32_t more) const;
        std::uint32_t rows_wanted() const;
        /// The first position whose logits or hidden state the task needs. The prefix cache keeps
        /// neither, so rows from there on must be computed.
        std::uint32_t first_needed() const;
    };

    /// What a sender or a client has now, and when it was last served.
    struct Share {
        std::uint32_t running = 0;
        std::uint64_t admission_turn = 0, prompt_turn = 0;
    };
    struct Client : Share {
        std::set<TaskId> waiting;
    };
    struct Sender : Share {
        std::map<ClientId, Client> clients;  ///< Those with a running or waiting task.
    };

    Sender& sender_of(const Entry& entry) { return senders_.at(entry.task.sender); }
    Client& client_of(const Entry& entry) { return sender_of(entry).clients.at(entry.task.client); }

    // admission.cpp decides which tasks hold slots and state.
    enum class Admission { admitted, no_room, awaits_prefix };
    void enqueue(Entry& entry);
    void admit();
    Entry* next_in_line(std::span<const Entry* const> passed_over);
    Entry* victim_for(const Entry& waiting);
    Admission try_admit(Entry& entry);
    bool should_await(const Entry& entry, const SharedPrefix& prefix) const;
    bool reserve(Entry& entry, std::uint32_t positions);
    Entry* preemption_victim(std::optional<SenderId> among = {});
    void leave(Entry& entry);
    void release_if_unqueued(Entry& entry);
    void drop_if_idle(SenderId sender, ClientId client);

    // scheduler.cpp decides which tasks get rows, and takes the results.
    struct Budget {
        std::uint32_t rows, logit_rows;
    };
    void fill(VersionId version, Batch& batch);
    std::uint32_t draft_rows_each() const;
    void grant(Entry& entry, std::uint32_t draft_rows, Budget& budget, Batch& batch);
    Entry& dequeue(const Grant& grant);
    TaskOutput advance(Entry& entry, const kernels::ControlPage& page,
                       std::span<const TokenResult> results);

    SchedulerLimits limits_;
    StatePool& state_;
    std::map<TaskId, Entry> entries_;
    std::map<SenderId, Sender> senders_;
    std::set<ClientId> paused_;
    std::vector<Entry*> running_;  // Oldest first.
    std::vector<std::uint32_t> free_slots_;
    std::uint32_t leaving_ = 0;
    TaskId last_id_ = 0;
    std::uint64_t clock_ = 0;  // Counts turns.
    VersionId last_version_ = 0;
    PipelineStats totals_;

    // Scratch for next_batch(), kept so that it allocates nothing.
    std::vector<Entry*> decoding_, prompting_;
    std::vector<VersionId> versions_;
};

}  // namespace coild::pipe
