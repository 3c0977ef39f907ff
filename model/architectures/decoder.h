// What the descendants of Llama share: the keys of their config.json, the names of their tensors,
// and the two halves of a layer.
#pragma once

#include <cstdint>
#include <vector>

#include "model/architectures/architecture.h"
#include "model/architectures/options.h"
#include "model/graph/builder.h"

namespace coild::model {

/// What a family's class in `transformers` has for the options that config.json leaves out.
struct DecoderDefaults {
    std::uint32_t kv_heads = 0;    ///< 0 is as many as there are query heads.
    std::uint32_t head_width = 0;  ///< 0 divides the width among the heads.
    std::uint32_t inner = 11008;
    std::uint32_t context = 2048;
    std::uint32_t vocabulary = 32000;
};

struct DecoderConfig {
    /// Reads and checks the usual keys. A family then changes what it has keys of its own for.
    DecoderConfig(JsonValue config, const Checkpoint& checkpoint,
                  const DecoderDefaults& defaults = {});

    Scope root;
    std::vector<Scope> layers;
    std::uint32_t width = 0, inner = 0, context = 0, vocabulary = 0;
    std::uint32_t heads = 0, kv_heads = 0, head_width = 0;
    float epsilon = 0;
    float attention_scale = 0;
    op::Rotate rotary;
    bool tied = false;
    bool qkv_bias = false, attention_out_bias = false, feed_forward_bias = false;
    bool head_norms = false;  ///< Whether each head of the queries and keys has an RMS norm.
};

/// Grouped-query attention with rotary positions, from its input to its output matrix.
Value self_attention(GraphBuilder& g, Value x, const Scope& scope, const DecoderConfig& model);

/// down(silu(gate(x)) * up(x))
Value gated_feed_forward(GraphBuilder& g, Value x, const Scope& scope, const DecoderConfig& model);

}  // namespace coild::model
