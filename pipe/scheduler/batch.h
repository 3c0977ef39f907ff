#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipe/api/task.h"
#include "pipe/state/state_pool.h"

namespace coild::pipe {

/// One task's part in a cycle: rows for its next positions, and room for draft tokens after them.
struct Grant {
    TaskId id = 0;
    std::uint32_t slot = 0;
    std::uint32_t rows = 0;
    std::uint32_t logit_rows = 0;   ///< How many of the last rows give a result.
    std::uint32_t pooled_rows = 0;  ///< How many of the last rows go into an embedding.
    std::uint32_t draft_rows = 0;   ///< Extra rows. The device decides how many of them it uses.
    std::uint32_t result = 0;       ///< The index of its first result among the cycle's.

    // The host does not know how many draft tokens this cycle and those queued before it will
    // accept. These bound the task's position after the cycle: with none accepted, and with all.
    std::uint32_t min_position = 0;
    std::uint32_t max_position = 0;

    // What the device must be told first. These views last until the scheduler is next called.
    const Task* new_task = nullptr;  ///< Set in the task's first grant in this slot.
    std::span<const Token> tokens;
    StateChanges state;

    std::uint32_t adapter = 0;

    std::uint32_t max_results() const { return logit_rows + draft_rows; }

    /// Whether a working device could have answered this grant with `page`.
    bool allows(const kernels::ControlPage& page) const {
        const bool advanced = page.position >= min_position && page.result_count >= logit_rows;
        return (advanced || page.finish != kernels::finish_none) && page.position <= max_position &&
               page.drafts <= draft_rows && page.result_count <= logit_rows + page.drafts;
    }
};

/// The rows of one cycle. Its tasks all use the same version of the weights.
using Batch = std::vector<Grant>;

/// What a cycle brought back: a control page for each grant, and the results that they point to.
struct CycleResults {
    std::span<const kernels::ControlPage> control_pages;
    std::span<const TokenResult> results;
    std::span<const float> embeddings;  ///< One for each slot, `embedding_stride` apart.
    std::size_t embedding_size = 0, embedding_stride = 0;
};

}  // namespace coild::pipe
