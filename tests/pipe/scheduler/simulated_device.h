#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "pipe/scheduler/scheduler.h"

namespace coild::tests {

/// The simulated model has the tokens below `simulated_vocabulary`, and one whose keys are NaN.
inline constexpr pipe::Token simulated_vocabulary = 12;
inline constexpr pipe::Token poison_token = simulated_vocabulary;
inline constexpr std::uint32_t simulated_context = 176;

/// A simulated task has no use for its seed, so the seed names its version of the weights.
inline pipe::VersionId version_of(const pipe::Task& task) {
    return task.sampling.seed;
}

/// The limits of a scheduler and of its state pool.
struct SimulatedLimits {
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t max_logit_rows = 0;
    std::uint32_t kv_blocks = 0;
    std::uint32_t speculation = 0;
    pipe::WindowLimits window;
    std::uint32_t snapshots = 0;
    bool drafts_ahead = false;
    std::uint32_t stages = 1;
};

struct Outcome {
    std::vector<pipe::Token> tokens;
    std::vector<int> attended;  ///< For each token, a hash of all that its row attended to.
    pipe::Finish finish = pipe::Finish::none;
};

/// What the simulated model makes of a task, by a plain loop with no cache.
Outcome expected_outcome(const pipe::Task& task);

/// A grant, with copies of what it points to.
struct SentGrant {
    pipe::Grant grant;
    std::optional<pipe::Task> new_task;
    std::vector<pipe::Token> tokens;
    std::array<std::vector<pipe::BlockId>, kernels::slot_tables> tables;
};

struct SimulatedCycle {
    explicit SimulatedCycle(const pipe::Batch& granted);

    pipe::Batch batch;
    std::vector<SentGrant> sent;
    std::vector<kernels::ControlPage> control_pages;
    std::vector<pipe::TokenResult> results;
};

/// Keeps what the kernels keep, and trusts its pages as they do. Its keys and values are hashes of
/// a task's salt, version, adapter and tokens, so a row that sees anything but its own gives
/// another result. So does one whose window or recurrent state has anything but that same hash.
class SimulatedDevice {
public:
    explicit SimulatedDevice(const SimulatedLimits& limits);

    /// With `pages_lost`, the rows run on what earlier tasks left in their slots.
    void run(SimulatedCycle& cycle, bool pages_lost);

private:
    struct Slot {
        pipe::Task task;
        kernels::TaskProgress state{};
        std::vector<pipe::Token> tokens;
        using Table = std::array<pipe::BlockId, simulated_context / kernels::kv_block_tokens>;
        std::array<Table, kernels::slot_tables> tables{};
        std::uint64_t recurrent = 0;
    };

    std::uint32_t run_rows(Slot& slot, std::uint32_t rows, std::uint32_t logit_rows,
                           pipe::TokenResult* results, std::span<const kernels::Save> saves = {});
    std::uint32_t run_drafts(Slot& slot, std::uint32_t drafts, pipe::TokenResult* results);
    void run_draft_model(const Slot& slot, std::uint32_t passes);
    std::uint64_t& key_at(const Slot& slot, std::uint32_t position,
                          int table = kernels::table_full);
    bool passes_window(const Slot& slot, std::uint32_t position, std::uint64_t seen);

    std::vector<Slot> slots_;
    std::array<std::vector<std::uint64_t>, kernels::slot_tables> caches_;
    std::vector<std::uint64_t> snapshots_;
    std::uint32_t window_;
    bool drafts_ahead_;
    std::minstd_rand luck_;  // Decides how many draft tokens a task has, and how many are accepted.
};

}  // namespace coild::tests
