#include "tests/pipe/scheduler/simulated_device.h"

#include <algorithm>

namespace coild::tests {
namespace {

using namespace pipe;

constexpr std::uint64_t not_a_number = UINT64_MAX;

std::uint64_t mix(std::uint64_t before, std::uint64_t value) {
    if (before == not_a_number || value == not_a_number) return not_a_number;
    const std::uint64_t product = (before * 31 + value + 1) * 0x9e3779b97f4a7c15;
    return (product ^ product >> 29) >> 1;
}

std::uint64_t key_of(const Task& task, std::uint64_t seen, Token token) {
    if (token == poison_token) return not_a_number;
    const std::uint64_t scope = mix(mix(task.cache_salt.size(), version_of(task)), task.adapter);
    return mix(mix(seen, scope), token);
}

Token choose_token(const Task& task, std::uint64_t seen) {
    return static_cast<Token>(mix(seen, task.sampling.choice) % simulated_vocabulary);
}

bool stops_at(const Task& task, Token token) {
    return !task.stops.empty() && task.stops[0][0] == token;
}

}  // namespace

Outcome expected_outcome(const Task& task) {
    Outcome outcome{.finish = Finish::length};
    const std::size_t prompt_length = task.prompt.size();
    std::uint64_t seen = 0;
    Token token = task.prompt[0];
    for (std::size_t next = 1; next < prompt_length + task.max_tokens; next++) {
        seen = mix(seen, key_of(task, seen, token));
        token = next < prompt_length ? task.prompt[next] : choose_token(task, seen);
        if (next < prompt_length && next < task.score_from.value_or(prompt_length)) continue;
        if (seen == not_a_number) {
            outcome.finish = Finish::non_finite;
            break;
        }
        outcome.tokens.push_back(token);
        outcome.attended.push_back(static_cast<int>(seen));
        if (next >= prompt_length && stops_at(task, token)) {
            outcome.finish = Finish::stop;
            break;
        }
    }
    return outcome;
}

SimulatedCycle::SimulatedCycle(const Batch& granted) : batch(granted) {
    sent.reserve(batch.size());
    for (const Grant& grant : batch) {
        SentGrant& copy = sent.emplace_back(SentGrant{grant});
        for (std::size_t t = 0; t < copy.tables.size(); t++)
            copy.tables[t].assign(grant.state.tables[t].blocks.begin(),
                                  grant.state.tables[t].blocks.end());
        if (grant.new_task == nullptr) continue;
        copy.new_task = *grant.new_task;
        copy.tokens.assign(grant.tokens.begin(), grant.tokens.end());
    }
}

SimulatedDevice::SimulatedDevice(const SimulatedLimits& limits)
    : slots_(limits.max_tasks),
      caches_{
          std::vector(std::size_t{limits.kv_blocks} * kernels::kv_block_tokens, not_a_number),
          std::vector(std::size_t{limits.window.blocks} * kernels::kv_block_tokens, not_a_number)},
      snapshots_(limits.snapshots, not_a_number),
      window_(limits.window.positions),
      drafts_ahead_(limits.drafts_ahead) {}

void SimulatedDevice::run(SimulatedCycle& cycle, bool pages_lost) {
    cycle.results.resize(cycle.batch.back().result + cycle.batch.back().max_results());
    for (const auto& [grant, new_task, tokens, tables] : cycle.sent) {
        Slot& slot = slots_.at(grant.slot);
        if (new_task && !pages_lost) {
            slot.task = *new_task;
            slot.tokens = tokens;
            slot.state = {grant.min_position - grant.rows,
                          static_cast<std::uint32_t>(tokens.size()), 0};
            slot.state.settled = slot.state.position;
        }
        if (!pages_lost) slot.task.adapter = grant.adapter;  // The kernels read it from the span.
        for (std::size_t t = 0; t < tables.size() && !pages_lost; t++)
            for (std::size_t i = grant.state.tables[t].known; i < tables[t].size(); i++)
                slot.tables[t].at(i) = tables[t][i];

        const bool live =
            slot.state.finish == 0 && slot.state.position + grant.rows <= slot.state.length;
        std::uint32_t count = 0, drafts = 0;
        if (live) {
            TokenResult* results = cycle.results.data() + grant.result;
            if (grant.state.restore) slot.recurrent = snapshots_.at(*grant.state.restore);
            count = run_rows(slot, grant.rows, grant.logit_rows, results, grant.state.saves);
            slot.state.settled = slot.state.position;
            if (slot.state.finish == 0 && slot.state.position + 1 == slot.state.length) {
                const std::size_t room =
                    slot.task.prompt.size() + slot.task.max_tokens - slot.state.length;
                drafts = std::min<std::size_t>({luck_() % 20, grant.draft_rows, room});
                count += run_drafts(slot, drafts, results + count);
                if (drafts_ahead_ && slot.state.finish == 0)
                    run_draft_model(slot, grant.draft_rows);
            }
        }
        cycle.control_pages.push_back({kernels::control_magic, 0, grant.slot, slot.state.position,
                                       count, slot.state.finish, drafts});
    }
}

std::uint64_t& SimulatedDevice::key_at(const Slot& slot, std::uint32_t position, int table) {
    const BlockId block = slot.tables.at(table).at(position / kernels::kv_block_tokens);
    return caches_.at(table).at(block * kernels::kv_block_tokens +
                                position % kernels::kv_block_tokens);
}

/// Writes a new position of the window, or checks an old one that the slot's next row sees.
bool SimulatedDevice::passes_window(const Slot& slot, std::uint32_t position, std::uint64_t seen) {
    if (window_ == 0 || position + window_ <= slot.state.position) return true;
    std::uint64_t& key = key_at(slot, position, kernels::table_windowed);
    if (position >= slot.state.position) key = seen;
    return key == seen;
}

/// A rejected draft token leaves a NaN in the cache, which spoils whoever reads it.
std::uint32_t SimulatedDevice::run_drafts(Slot& slot, std::uint32_t drafts, TokenResult* results) {
    for (std::uint32_t i = slot.state.position; i < slot.state.position + drafts; i++) {
        key_at(slot, i) = not_a_number;
        if (window_ != 0) key_at(slot, i, kernels::table_windowed) = not_a_number;
    }
    std::uint32_t accepted = 0;
    while (accepted < drafts && slot.state.finish == 0 && luck_() % 4 != 0)
        accepted += run_rows(slot, 1, 1, results + accepted);
    return accepted;
}

/// A draft model writes one position in each pass, under the task's block numbers. It leaves NaNs
/// here, which spoil another task if the block was not reserved.
void SimulatedDevice::run_draft_model(const Slot& slot, std::uint32_t passes) {
    const std::size_t end = std::min<std::size_t>(
        slot.state.position + passes, slot.task.prompt.size() + slot.task.max_tokens - 1);
    for (std::uint32_t i = slot.state.position; i < end; i++) key_at(slot, i) = not_a_number;
}

std::uint32_t SimulatedDevice::run_rows(Slot& slot, std::uint32_t rows, std::uint32_t logit_rows,
                                        TokenResult* results,
                                        std::span<const kernels::Save> saves) {
    kernels::TaskProgress& state = slot.state;
    const std::uint32_t end = state.position + rows;
    std::uint32_t count = 0;
    std::uint64_t seen = 0;
    for (std::uint32_t position = 0; position < end; position++) {
        if (position == state.position && position != 0 && !snapshots_.empty())
            seen = slot.recurrent;
        std::uint64_t& key = key_at(slot, position);
        if (position >= state.position) key = key_of(slot.task, seen, slot.tokens[position]);
        seen = mix(seen, key);
        if (!passes_window(slot, position, seen)) seen = mix(seen, 1);
        for (const kernels::Save& save : saves) {
            const std::uint32_t done = position + 1;
            if (done > state.settled && done % kernels::kv_block_tokens == 0 &&
                done >= save.first && done <= save.last)
                snapshots_.at(save.snapshot) = seen;
        }
        if (position < end - logit_rows) continue;
        if (seen == not_a_number) {
            state.finish = kernels::finish_non_finite;
            continue;
        }
        if (position + 1 == state.length) {
            slot.tokens.push_back(choose_token(slot.task, seen));
            state.length++;
            if (stops_at(slot.task, slot.tokens.back())) state.finish = kernels::finish_stop;
        }
        results[count++] = {.token = slot.tokens[position + 1],
                            .likeliest = static_cast<int>(seen)};
    }
    state.position = end;
    slot.recurrent = seen;
    if (state.finish == 0 && end + 1 >= slot.task.prompt.size() + slot.task.max_tokens)
        state.finish = kernels::finish_length;
    return state.finish == kernels::finish_non_finite ? 0 : count;
}

}  // namespace coild::tests
