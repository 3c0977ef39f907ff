#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipe/api/task.h"
#include "pipe/state/kv_blocks.h"

namespace coild::pipe {

/// One task's part in a cycle: its next `rows` positions, and room for guesses after them.
struct Grant {
    TaskId id = 0;
    std::uint32_t slot = 0;
    std::uint32_t rows = 0;
    std::uint32_t logit_rows = 0;
    std::uint32_t result = 0;  ///< Where its results start among the cycle's.
    std::uint32_t reach = 0;  ///< The task's position after the cycle, if no queued guess is right.

    // What the device must be told first. These views last until the scheduler is next called.
    const Task* arriving = nullptr;  ///< Set when the task takes its slot, at `reach - rows`.
    std::span<const Token> tokens;
    std::span<const BlockId> blocks;
    std::uint32_t blocks_sent = 0;  ///< How many of `blocks` the device already knows.

    std::uint32_t pooled_rows = 0;
    std::uint32_t draft_rows = 0;  ///< The device decides how many of these it uses.
    std::uint32_t furthest = 0;    ///< The task's position after the cycle, if every guess is.

    std::uint32_t most_results() const { return logit_rows + draft_rows; }

    /// Whether a sound device could have answered this grant with `page`.
    bool explains(const kernels::ControlPage& page) const {
        const bool got_on = page.position >= reach && page.result_count >= logit_rows;
        return (got_on || page.finish != kernels::finish_none) && page.position <= furthest &&
               page.drafts <= draft_rows && page.result_count <= logit_rows + page.drafts;
    }
};

/// Its tasks all have the same version of the weights.
using Batch = std::vector<Grant>;

/// What a cycle brought back: a control page for each grant, and the results that they point to.
struct CycleResults {
    std::span<const kernels::ControlPage> control_pages;
    std::span<const TokenResult> results;
    std::span<const float> embeddings;  ///< One for each slot, `embedding_stride` apart.
    std::size_t embedding_size = 0, embedding_stride = 0;
};

}  // namespace coild::pipe
