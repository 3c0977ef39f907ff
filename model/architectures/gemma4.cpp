// Gemma 4. Its layers are Gemma 3's, but those that see all positions have wider heads. In the
// small models, the last layers take an earlier layer's keys and values, and each layer adds an
// embedding of its own. In the mixture, experts work beside the usual feed-forward block.
#include <cmath>
#include <numbers>

#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

/// What differs between the layers with a window and the others.
struct LayerKind {
    std::uint32_t head_width = 0, kv_heads = 0;
    bool keys_are_values = false;
    std::uint32_t window = 0;
    op::Rotate rotary;
    Value keys, values;  ///< The last that a layer of this kind computed.
};

/// Newer configs have the same entry in `per_layer_config` for each layer that sees all positions.
LayerKind read_full_heads(JsonValue config, const DecoderConfig& model,
                          const std::vector<bool>& slides) {
    LayerKind full{model.head_width, model.kv_heads, config["attention_k_eq_v"].flag(false)};
    const auto read = [&](JsonValue head_width, std::uint32_t by_default, JsonValue kv_heads) {
        full.head_width = read_length(head_width, by_default, most::head_width);
        full.kv_heads = read_length(kv_heads, model.kv_heads, most::heads);
        if (full.head_width % 16 != 0) head_width.refuse("it must be a multiple of 16");
        if (model.heads % full.kv_heads != 0) kv_heads.refuse("it must divide the number of heads");
    };
    const JsonValue layers = config["per_layer_config"];
    if (!layers) {
        read(config["global_head_dim"], 512,
             config[full.keys_are_values ? "num_global_key_value_heads" : "num_key_value_heads"]);
        return full;
    }
    std::vector<bool> left_out(slides.size(), true);
    std::set<std::pair<std::uint32_t, std::uint32_t>> sizes;
    for (const auto& [number, own] : layers.members()) {
        for (const auto& [key, value] : own.members())
            if (key != "head_dim" && key != "num_key_value_heads") value.refuse(not_implemented);
        read(own["head_dim"], model.head_width, own["num_key_value_heads"]);
        sizes.emplace(full.head_width, full.kv_heads);
        const std::size_t layer = std::strtoul(std::string(number).c_str(), nullptr, 10);
        if (layer < left_out.size()) left_out[layer] = false;
    }
    if (sizes.size() > 1 || (!sizes.empty() && left_out != slides))
        layers.refuse("coild implements one size of heads for the layers with full attention");
    return full;
}

Value gemma4_attention(GraphBuilder& g, Value x, const Scope& scope, const DecoderConfig& model,
                       LayerKind& kind, bool shares) {
    const auto project = [&](const char* name, std::uint32_t heads) {
        return g.linear(x, scope / name, heads * kind.head_width, {.bias = model.qkv_bias});
    };
    const auto norm_and_rotate = [&](Value heads, const char* norm) {
        return g.rotate(g.rms_norm(heads, scope / norm, model.epsilon, kind.head_width),
                        kind.rotary);
    };
    Value q = project("q_proj", model.heads);
    if (!shares) {
        kind.keys = project("k_proj", kind.kv_heads);
        kind.values = kind.keys_are_values ? kind.keys : project("v_proj", kind.kv_heads);
        kind.values = g.normalize(kind.values, model.epsilon, kind.head_width);
    }
    q = norm_and_rotate(q, "q_norm");
    if (!shares) kind.keys = norm_and_rotate(kind.keys, "k_norm");
    const Value attended = g.attend(q, kind.keys, kind.values, kind.head_width, 1, kind.window);
    return g.linear(attended, scope / "o_proj", model.width, {.bias = model.qkv_bias});
}

Value gemma4_experts(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model,
                     JsonValue config) {
    const auto count = static_cast<std::uint32_t>(config["num_experts"].integer(1, most::experts));
    const auto chosen = static_cast<std::uint32_t>(config["top_k_experts"].integer(1, count));
    const auto inner =
        static_cast<std::uint32_t>(config["moe_intermediate_size"].integer(1, most::inner));
    const Scope router = layer / "router";
    Value scores = g.normalize(x, model.epsilon, 0, (router / "scale").name);
    scores = g.linear(scores, router / "proj", count, {.precise = true}) *
             static_cast<float>(1 / std::sqrt(model.width));
    const Value routes = g.route(scores, chosen, (router / "per_expert_scale").name);
    return g.experts(g.rms_norm(x, layer / "pre_feedforward_layernorm_2", model.epsilon), routes,
                     layer / "experts.gate_up_proj", layer / "experts.down_proj", inner,
                     {.gelu = true});
}

/// A row of `size` for each layer, side by side: one part from a table, and one from the embedding.
Value per_layer_inputs(GraphBuilder& g, Value x, const DecoderConfig& model, std::uint32_t size) {
    const auto all = static_cast<std::uint32_t>(size * model.layers.size());
    const Value own = g.embed(model.root / "embed_tokens_per_layer", model.vocabulary, all) *
                      static_cast<float>(std::sqrt(size));
    Value mixed = g.linear(x, model.root / "per_layer_model_projection", all) *
                  static_cast<float>(1 / std::sqrt(model.width));
    mixed = g.rms_norm(mixed, model.root / "per_layer_projection_norm", model.epsilon, size);
    return (mixed + own) * (1 / std::numbers::sqrt2_v<float>);
}

/// The 12B model is of the kind `unified`, which has no inputs for each layer and no experts.
template <bool unified>
Graph write_gemma4_text(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config,
                        {"Gemma4ForCausalLM", "Gemma4TextModel", "Gemma4UnifiedForCausalLM"});
    require_one_of(config["use_bidirectional_attention"], {"vision"});
    DecoderConfig model(config, checkpoint,
                        {.layers = 30,
                         .width = 2304,
                         .heads = 8,
                         .kv_heads = 4,
                         .head_width = 256,
                         .inner = 9216,
                         .context = unified ? 262144 : 131072,
                         .vocabulary = 262144,
                         .tied = true,
                         .rotary = {.layer_type = "sliding_attention", .scaled = false},
                         .gelu = true,
                         .mixes_windows = true});
    model.qkv_bias = config["attention_bias"].flag(false);
    if (model.head_width % 16 != 0) config["head_dim"].refuse("it must be a multiple of 16");
    std::vector<bool> slides = layers_of_kind(config, "sliding_attention", model,
                                              [](std::size_t i) { return (i + 1) % 6 != 0; });
    slides.back() = false;
    LayerKind full = read_full_heads(config, model, slides);
    LayerKind sliding{model.head_width, model.kv_heads, false,
                      read_window(config, unified ? 1024 : 512),
                      read_rotary(config, {.layer_type = "sliding_attention", .scaled = false},
                                  checkpoint, model.head_width, model.context)};
    full.rotary = read_rotary(
        config, {.layer_type = "full_attention", .default_theta = 1e6, .default_proportion = 0.25},
        checkpoint, full.head_width, model.context);

    const JsonValue sharing = config["num_kv_shared_layers"],
                    own_inputs = config["hidden_size_per_layer_input"];
    const std::size_t first_sharing =
        slides.size() - (sharing ? sharing.integer(0, std::ssize(slides)) : 0);
    const auto own_width = static_cast<std::uint32_t>(
        own_inputs                        ? own_inputs.integer(0, most::width / std::ssize(slides))
        : unified || own_inputs.is_null() ? 0
                                          : 256);
    if (own_width % 16 != 0) own_inputs.refuse("it must be a multiple of 16");
    const JsonValue cap = config["final_logit_softcapping"];

    GraphBuilder g(checkpoint, model.context);
    const auto norm = [&](Value x, const Scope& scope) {
        return g.rms_norm(x, scope, model.epsilon);
    };
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, model.width) *
              static_cast<float>(std::sqrt(model.width));
    const Value inputs = own_width != 0 ? per_layer_inputs(g, x, model, own_width) : x;
    for (std::uint32_t i = 0; i < model.layers.size(); i++) {
        const Scope& layer = model.layers[i];
        LayerKind& kind = slides[i] ? sliding : full;
        const bool shares = i >= first_sharing;
        if (shares && kind.keys.builder == nullptr)
            sharing.refuse("that leaves a layer with no keys to share");
        Value h = gemma4_attention(g, norm(x, layer / "input_layernorm"), layer / "self_attn",
                                   model, kind, shares);
        x = x + norm(h, layer / "post_attention_layernorm");

        const bool is_wide = shares && config["use_double_wide_mlp"].flag(false);
        h = gated_products(g, norm(x, layer / "pre_feedforward_layernorm"), layer / "mlp",
                           model.inner * (is_wide ? 2 : 1), model);
        if (config["enable_moe_block"].flag(false)) {
            h = norm(h, layer / "post_feedforward_layernorm_1");
            h = h + norm(gemma4_experts(g, x, layer, model, config),
                         layer / "post_feedforward_layernorm_2");
        }
        x = x + norm(h, layer / "post_feedforward_layernorm");

        if (own_width != 0) {
            h = g.gelu_tanh(g.linear(x, layer / "per_layer_input_gate", own_width));
            h = g.linear(h * inputs.slice(i * own_width, own_width), layer / "per_layer_projection",
                         model.width);
            x = x + norm(h, layer / "post_per_layer_input_norm");
        }
        x = g.scale_by(x, layer / "layer_scalar");
    }
    const Value logits = g.output_head(norm(x, model.root / "norm"), model.tied, model.output_head);
    return g.finish(g.soft_cap(logits, cap ? static_cast<float>(cap.number(1e-3, 1e6)) : 0));
}

Graph write_gemma4(JsonValue config, const Checkpoint& checkpoint) {
    return write_gemma4_text<false>(
        text_config(config, "Gemma4ForConditionalGeneration", "gemma4_text"), checkpoint);
}

Graph write_gemma4_unified(JsonValue config, const Checkpoint& checkpoint) {
    return write_gemma4_text<true>(
        text_config(config, "Gemma4UnifiedForConditionalGeneration", "gemma4_unified_text"),
        checkpoint);
}

constexpr GgufName gemma4_keys[]{
    {"attention.sliding_window", "sliding_window"},
    {"attention.key_length_swa", "sliding_head_dim"},
    {"attention.value_length_swa", "sliding_value_dim"},
    {"rope.dimension_count_swa", "sliding_turned"},
    {"rope.freq_base", "rope_theta"},
    {"rope.freq_base_swa", "sliding_theta"},
    {"embedding_length_per_layer_input", "hidden_size_per_layer_input"}};

constexpr GgufName gemma4_optional_keys[]{{"attention.sliding_window_pattern", "slides"},
                                          {"attention.shared_kv_layers", "num_kv_shared_layers"},
                                          {"final_logit_softcapping", "final_logit_softcapping"},
                                          {"expert_count", "num_experts"},
                                          {"expert_used_count", "top_k_experts"},
                                          {"expert_feed_forward_length", "moe_intermediate_size"}};

constexpr GgufName gemma4_tensors[]{
    {"per_layer_token_embd", "model.embed_tokens_per_layer"},
    {"per_layer_model_proj", "model.per_layer_model_projection"},
    {"per_layer_proj_norm", "model.per_layer_projection_norm"},
    {"blk.*.post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"blk.*.ffn_norm", "model.layers.*.pre_feedforward_layernorm"},
    {"blk.*.post_ffw_norm", "model.layers.*.post_feedforward_layernorm"},
    {"blk.*.pre_ffw_norm_2", "model.layers.*.pre_feedforward_layernorm_2"},
    {"blk.*.post_ffw_norm_1", "model.layers.*.post_feedforward_layernorm_1"},
    {"blk.*.post_ffw_norm_2", "model.layers.*.post_feedforward_layernorm_2"},
    {"blk.*.ffn_gate_inp", "model.layers.*.router.proj"},
    {"blk.*.ffn_gate_inp.scale", "model.layers.*.router.scale"},
    {"blk.*.ffn_down_exps.scale", "model.layers.*.router.per_expert_scale"},
    {"blk.*.ffn_gate_up_exps", "model.layers.*.experts.gate_up_proj"},
    {"blk.*.ffn_gate_exps", "model.layers.*.experts.gate_up_proj"},
    {"blk.*.ffn_up_exps", "model.layers.*.experts.gate_up_proj"},
    {"blk.*.ffn_down_exps", "model.layers.*.experts.down_proj"},
    {"blk.*.inp_gate", "model.layers.*.per_layer_input_gate"},
    {"blk.*.proj", "model.layers.*.per_layer_projection"},
    {"blk.*.post_norm", "model.layers.*.post_per_layer_input_norm"},
    {"blk.*.layer_output_scale.weight", "model.layers.*.layer_scalar"}};

/// The file's usual keys are those of the last layer, which sees all positions. Sizes that differ
/// between the layers are lists, and the fraction of each head that RoPE rotates is in
/// rope_freqs.weight.
void complete_gemma4(nlohmann::json& config, const HasTensor& has_tensor) {
    const auto first = [](const nlohmann::json& sizes) {
        return sizes.is_array() ? sizes.front() : sizes;
    };
    const auto last = [](const nlohmann::json& sizes) {
        return sizes.is_array() ? sizes.back() : sizes;
    };
    const nlohmann::json kv_heads = config["num_key_value_heads"],
                         inner = config["intermediate_size"];
    const nlohmann::json full{{"head_dim", config["head_dim"]},
                              {"num_key_value_heads", last(kv_heads)}};
    const nlohmann::json slides = config["slides"];
    for (std::size_t i = 0; slides.is_array() && i < slides.size(); i++) {
        config["layer_types"].push_back(slides[i] != 0 ? "sliding_attention" : "full_attention");
        if (slides[i] != 0) continue;
        if (!config.contains("per_layer_config"))
            config["attention_k_eq_v"] = !has_tensor(fmt::format("blk.{}.attn_v.weight", i));
        config["per_layer_config"][std::to_string(i)] = full;
    }
    config["head_dim"] = config["sliding_head_dim"];
    config["num_key_value_heads"] = first(kv_heads);
    config["intermediate_size"] = first(inner);
    config["use_double_wide_mlp"] = first(inner) != last(inner);
    config["enable_moe_block"] = config.contains("num_experts");
    config["rope_parameters"] = {
        {"full_attention", {{"rope_theta", config["rope_theta"]}}},
        {"sliding_attention",
         {{"rope_theta", config["sliding_theta"]},
          {"partial_rotary_factor",
           config["sliding_turned"].get<double>() / config["head_dim"].get<double>()}}}};
}

}  // namespace

extern const Architecture gemma4_text{"gemma4_text",
                                      write_gemma4_text<false>,
                                      {.architecture = "gemma4",
                                       .keys = gemma4_keys,
                                       .optional_keys = gemma4_optional_keys,
                                       .complete_config = complete_gemma4,
                                       .tensors = gemma4_tensors}};
extern const Architecture gemma4{"gemma4", write_gemma4};
extern const Architecture gemma4_unified_text{"gemma4_unified_text", write_gemma4_text<true>};
extern const Architecture gemma4_unified{"gemma4_unified", write_gemma4_unified};

}  // namespace coild::model
