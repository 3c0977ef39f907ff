#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "kernels/abi/pages.h"
#include "model/graph/network.h"
#include "model/weights/format.h"

namespace coild::pipe {

/// Named integers that the kernels are compiled with.
using Defines = std::map<std::string, int>;

/// Every size and format that the plan, the kernels and the scheduler must agree on.
struct Layout {
    model::Shape shape;        ///< The model's, except that the context may be shorter.
    std::uint32_t tokens = 0;  ///< How many of the vocabulary's rows the tokenizer has text for.
    model::WeightFormat weights;
    bool balanced_head = false;  ///< See Balance in plan.h.
    bool kv_f16 = false;
    std::uint32_t kv_blocks = 0;
    std::uint32_t depth = 0;
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t max_logit_rows = 0;

    std::uint32_t team = 1;  ///< Lanes to a work item: 1 in the CPU shape.
    std::uint32_t matmul_rows = 0;
    std::uint32_t attention_rows = 0;
    bool fused = false;  ///< Whether many steps run in one launch.
    Defines tuning;      ///< Choices that change the speed, and never the bits.

    std::uint32_t context_blocks() const {
        return (shape.context + kernels::kv_block_tokens - 1) / kernels::kv_block_tokens;
    }

    /// The keys and values of one block in one layer.
    std::size_t kv_block_bytes() const {
        const std::size_t head_stride = (std::size_t{shape.head_width} + 15) / 16 * 16;
        return head_stride * shape.kv_heads * 2 * kernels::kv_block_tokens * (kv_f16 ? 2 : 4);
    }
};

}  // namespace coild::pipe
