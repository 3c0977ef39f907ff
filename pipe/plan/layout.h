#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/abi/pages.h"
#include "model/graph/operations.h"
#include "model/weights/weight_formats.h"
#include "pipe/api/window_limits.h"

namespace coild::pipe {

/// Named integers that the kernels are compiled with.
using Defines = std::map<std::string, int>;

/// What the KV cache holds, as the bits of an element.
enum class KvType { f32 = 32, f16 = 16, q8 = 8 };

inline std::string kv_type_name(KvType type) {
    return (type == KvType::q8 ? "q" : "f") + std::to_string(static_cast<int>(type));
}

/// An adapter's rank for each matrix that it adapts.
using AdapterRanks = std::map<std::string, std::uint32_t>;

/// What the plan of a draft model needs to know. Costs are in cycles of the served model with one
/// row.
struct Drafting {
    std::uint32_t vocabulary = 0, context = 0;  ///< The draft model's own.
    float pass_cost = 0, row_cost = 0;
};

/// How a GPU's `matvec` is used.
struct MatvecChoices {
    std::uint32_t fused_rows = 0;  ///< Up to this many rows, it norms and rounds its own input.
    std::uint32_t most_rows = 0;
    std::uint32_t least_columns = 0;  ///< Of a work item.
    std::uint32_t least_items = 0;    ///< How many work items keep the device busy.
    std::uint32_t most_items = 0;     ///< How many it can run at once.
};

/// The choices that the compiler, the kernels and the scheduler must agree on, for one model on one
/// device.
struct Layout {
    std::uint32_t context = 0;    ///< It may be shorter than the model's.
    bool context_is_cut = false;  ///< Whether it is shorter for want of memory.
    std::uint32_t width = 0;      ///< Of the final hidden state.
    std::uint32_t vocabulary = 0;
    std::uint32_t tokens = 0;  ///< How many of the vocabulary's rows the tokenizer has text for.
    model::WeightFormats weights;
    KvType kv_type = KvType::f32;
    std::uint32_t kv_blocks = 0;
    std::uint32_t snapshots = 0;  ///< Of the recurrent state, if the model has one.
    WindowLimits window;
    bool is_encoder = false;  ///< If so, a cycle takes a prompt whole or not at all.

    std::vector<AdapterRanks> adapters;
    std::uint64_t draft_block_bytes = 0;  ///< What a draft model keeps for each KV block.
    std::optional<Drafting> drafting;     ///< Set if this is the layout of a draft model.

    std::uint32_t stages = 1;  ///< How many devices share the layers.
    std::uint32_t depth = 0;
    std::uint32_t max_tasks = 0;
    std::uint32_t max_rows = 0;
    std::uint32_t decoding_rows = 0;  ///< The most while any task is decoding.
    std::uint32_t max_logit_rows = 0;

    // The rest is each device's own, and changes no bit of a result.
    std::uint32_t team = 1;  ///< The lanes that do one work item: 1 in the CPU kernels.
    std::uint32_t matmul_rows = 0;
    std::uint32_t attention_rows = 0;
    /// A few long decoding rows are split into this many tiles, to keep the whole device busy.
    std::uint32_t attention_pieces = 1;
    MatvecChoices matvec;
    bool fused = false;      ///< Whether many steps run in one launch.
    Defines tuning;          ///< The other choices, as the kernels take them.
    std::string tuning_key;  ///< What `coild tune` stores its result under.

    /// The family of kernels. Either one can run on any type of device.
    bool has_cpu_kernels() const { return team == 1; }
    const char* kernel_family() const { return has_cpu_kernels() ? "cpu" : "gpu"; }

    std::uint32_t context_blocks() const {
        return (context + kernels::kv_block_tokens - 1) / kernels::kv_block_tokens;
    }

    /// The columns of a work item of `matmul`; see kernels/gpu/matrix_unit.cl.
    std::uint32_t matmul_columns() const { return has_cpu_kernels() ? 64 : std::min(team, 128U); }

    /// With quantised weights an adapter is f16, as that rounding is far smaller than theirs.
    std::uint32_t adapter_bits() const { return weights.usual->is_quantized() ? 16 : 32; }

    /// The keys and values that one block holds for one attention.
    std::size_t kv_block_bytes(std::uint32_t kv_heads, std::uint32_t head_width) const {
        const std::size_t head_stride = (std::size_t{head_width} + 15) / 16 * 16;
        const std::size_t scale_bytes = kv_type == KvType::q8 ? sizeof(float) : 0;
        const std::size_t head_bytes = head_stride * static_cast<int>(kv_type) / 8 + scale_bytes;
        return head_bytes * kv_heads * 2 * kernels::kv_block_tokens;
    }
};

}  // namespace coild::pipe
