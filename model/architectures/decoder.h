// What the descendants of Llama share: the keys of their config.json, the names of their tensors,
// and the two halves of a layer.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "model/architectures/architecture.h"
#include "model/architectures/options.h"
#include "model/architectures/rotary.h"
#include "model/graph/builder.h"

namespace coild::model {

/// What a family's class in `transformers` has for the options that config.json leaves out.
struct DecoderDefaults {
    std::uint32_t layers = 32;
    std::uint32_t width = 4096;
    std::uint32_t heads = 32;
    std::uint32_t kv_heads = 0;    ///< 0 is as many as there are query heads.
    std::uint32_t head_width = 0;  ///< 0 divides the width among the heads.
    std::uint32_t inner = 11008;
    std::uint32_t context = 2048;
    std::uint32_t vocabulary = 32000;
    float epsilon = 1e-6F;
    bool tied = false;
    RotaryKeys rotary;

    bool gelu = false;           ///< Whether the gates have GELU in its tanh form, and not SiLU.
    bool mixes_windows = false;  ///< Whether it reads `layer_types` itself.
};

/// One layer's RoPE, if it has any, and its sliding window, which is 0 for full attention.
struct Positions {
    std::optional<op::Rotate> rotary;
    std::uint32_t window = 0;
};

/// What a family calls the matrices of its feed-forward half.
struct GatedNames {
    const char* gate = "gate_proj";
    const char* up = "up_proj";
    const char* down = "down_proj";
};

struct DecoderConfig {
    /// Reads and checks the usual keys. A family then changes what it has keys of its own for.
    DecoderConfig(JsonValue config, const Checkpoint& checkpoint,
                  const DecoderDefaults& defaults = {});

    Scope root, output_head;
    std::vector<Scope> layers;
    std::uint32_t width = 0, inner = 0, context = 0, vocabulary = 0;
    std::uint32_t heads = 0, kv_heads = 0, head_width = 0;
    float epsilon = 0;
    float attention_scale = 0;
    std::vector<Positions> positions;  ///< For each layer.
    float gain_offset = 0;             ///< As in op::Norm.
    bool gelu = false;
    bool tied = false;
    bool qkv_bias = false, attention_out_bias = false, feed_forward_bias = false;
    bool head_norms = false;  ///< Whether each head of the queries and keys has an RMS norm.
    bool sinks = false;       ///< As in op::Attend.
    std::string_view head_norm_name = "norm";  ///< After "q_" and "k_".
    const char* attention_out_name = "o_proj";
    GatedNames gated_names;
};

/// `sliding_window`, or 0 if that is null.
std::uint32_t read_window(JsonValue config, std::uint32_t if_left_out);

/// Returns a flag for each layer: true if its type is `other`, and false if it has full attention.
/// If the config has no `layer_types`, `otherwise` is called with each layer's number.
std::vector<bool> layers_of_kind(JsonValue config, std::string_view other,
                                 const DecoderConfig& model,
                                 const std::function<bool(std::size_t)>& otherwise);

/// Refuses a hybrid that has no layer of attention.
void require_attention(JsonValue config, const std::vector<bool>& others);

/// Gives `sliding` to the layers that `layer_types` names, or else to all but every `period`th.
void place_windows(JsonValue config, std::uint32_t period, const Positions& sliding,
                   DecoderConfig& model);

/// How many experts a layer has, and how many of them each row takes.
op::Route read_experts(JsonValue config, const op::Route& if_left_out);

/// The config of the text model in a model of this class, which also has a vision tower.
JsonValue text_config(JsonValue config, std::string_view model_class, std::string_view text_type);

/// Half of a layer, without its norm and its residual sum. The scope is the layer's.
using Block = std::function<Value(GraphBuilder&, Value, const Scope&, const DecoderConfig&)>;

/// Grouped-query attention, from its input to its output matrix.
Value self_attention(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model);

/// The heads' norms, the rotation and attention.
Value attend_heads(GraphBuilder& g, Value q, Value k, Value v, const Scope& layer,
                   const DecoderConfig& model);

/// attend_heads, followed by the output projection.
Value attend_and_project(GraphBuilder& g, Value q, Value k, Value v, const Scope& layer,
                         const DecoderConfig& model);

/// down(activation(gate(x)) * up(x)), with the matrices in `scope`.
Value gated_products(GraphBuilder& g, Value x, const Scope& scope, std::uint32_t inner,
                     const DecoderConfig& model);

/// gated_products with the layer's `mlp` matrices.
Value gated_feed_forward(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model);

/// Llama's forward pass, with the usual halves of a layer or with a family's own.
Graph write_decoder(const DecoderConfig& model, const Checkpoint& checkpoint,
                    const Block& attention = self_attention,
                    const Block& feed_forward = gated_feed_forward);

}  // namespace coild::model
