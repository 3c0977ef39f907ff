#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "kernels/abi/pages.h"
#include "model/graph/operations.h"
#include "model/weights/weight_formats.h"

namespace coild::pipe {

/// Named integers that the kernels are compiled with.
using Defines = std::map<std::string, int>;

/// The choices that the compiler, the kernels and the scheduler must agree on, for one model on one
/// device.
struct Layout {
    std::uint32_t context = 0;  ///< It may be shorter than the model's.
    std::uint32_t width = 0;    ///< Of the final hidden state.
    std::uint32_t vocabulary = 0;
    std::uint32_t tokens = 0;  ///< How many of the vocabulary's rows the tokenizer has text for.
    model::WeightFormats weights;
    bool kv_f16 = false;
    std::uint32_t kv_blocks = 0;

    std::uint32_t depth = 0;
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t max_logit_rows = 0;

    std::uint32_t team = 1;  ///< The lanes that do one work item: 1 in the CPU kernels.
    std::uint32_t matmul_rows = 0;
    std::uint32_t attention_rows = 0;
    bool fused = false;      ///< Whether many steps run in one launch.
    Defines tuning;          ///< Choices that change the speed, and never the bits.
    std::string tuning_key;  ///< What `coild tune` stores its result under.

    std::uint32_t context_blocks() const {
        return (context + kernels::kv_block_tokens - 1) / kernels::kv_block_tokens;
    }

    /// The keys and values that one block holds for one attention.
    std::size_t kv_block_bytes(std::uint32_t kv_heads, std::uint32_t head_width) const {
        const std::size_t head_stride = (std::size_t{head_width} + 15) / 16 * 16;
        return head_stride * kv_heads * 2 * kernels::kv_block_tokens * (kv_f16 ? 2 : 4);
    }
};

}  // namespace coild::pipe
