#pragma once

#include <cstdint>

#include "kernels/abi/pages.h"

namespace coild::pipe {

/// The sizes of the KV cache of the layers that have a sliding window.
struct WindowLimits {
    std::uint32_t positions = 0;  ///< Of the longest window, or 0 if the model has none.
    std::uint32_t blocks = 0;
    std::uint32_t queued_blocks = 0;  ///< How many blocks the rows of all queued cycles can fill.
    bool drafts_ahead =
        false;  ///< Whether a draft model writes up to a block beyond a task's rows.

    /// The most blocks that one task holds, besides `queued_blocks`. The 4 allow for the partly
    /// filled blocks at the ends of its window and of its rows, and for one block before the
    /// window.
    std::uint32_t held_blocks() const {
        return positions / kernels::kv_block_tokens + 4 + (drafts_ahead ? 1 : 0);
    }
};

}  // namespace coild::pipe
