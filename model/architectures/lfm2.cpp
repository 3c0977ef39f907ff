// Liquid AI's LFM2. Most layers have a gated short convolution in place of attention.
#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

std::uint32_t read_lfm2_inner(JsonValue config, std::uint32_t inner) {
    inner = read_length(config["block_ff_dim"], inner, most::inner);
    if (!config["block_auto_adjust_ff_dim"].flag(true)) return inner;
    inner = std::max(2 * inner / 3, 1U);
    const JsonValue factor = config["block_ffn_dim_multiplier"];
    if (factor.is_null()) return inner;
    if (factor) inner = std::max(static_cast<std::uint32_t>(inner * factor.number(0, 16)), 1U);
    const auto unit = read_length(config["block_multiple_of"], 256, most::inner);
    return (inner + unit - 1) / unit * unit;
}

std::vector<bool> read_lfm2_layers(JsonValue config, const DecoderConfig& model) {
    const JsonValue list = config["full_attn_idxs"];
    const std::set<std::size_t> attending = read_layer_numbers(list);
    return layers_of_kind(config, "conv", model,
                          [&](std::size_t i) { return list && !attending.contains(i); });
}

Graph write_lfm2(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Lfm2ForCausalLM", "LFM2ForCausalLM"});
    if (config["conv_bias"].flag(false)) config["conv_bias"].refuse(not_implemented);
    DecoderConfig model(config, checkpoint,
                        {.width = 2560,
                         .kv_heads = 8,
                         .inner = 12288,
                         .context = 128000,
                         .vocabulary = 65536,
                         .tied = true,
                         .rotary = {.default_theta = 1e6},
                         .mixes_windows = true});
    if (model.width % 16 != 0) config["hidden_size"].refuse("it must be a multiple of 16");
    require_no_more_layers(config["num_hidden_layers"], checkpoint, model.root / "layers",
                           model.layers.size(), "ffn_norm");
    model.epsilon = read_epsilon(config["norm_eps"], 1e-5F);
    model.head_norms = true;
    model.head_norm_name = "layernorm";
    model.attention_out_name = "out_proj";
    model.gated_names = {.gate = "w1", .up = "w3", .down = "w2"};
    const std::uint32_t width = model.width, inner = read_lfm2_inner(config, model.inner);
    const auto taps = read_length(config["conv_L_cache"], 3, most::taps);
    const std::vector<bool> convolves = read_lfm2_layers(config, model);
    require_attention(config, convolves);

    GraphBuilder g(checkpoint, model.context);
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, width);
    for (const Scope& layer : model.layers) {
        Value h = g.rms_norm(x, layer / "operator_norm", model.epsilon);
        if (convolves[layer.layer.value_or(0)]) {
            h = g.linear(h, layer / "conv.in_proj", 3 * width);
            const Value mixed = g.convolve(h.slice(0, width) * h.slice(2 * width, width),
                                           layer / "conv.conv", taps, false);
            x = x + g.linear(h.slice(width, width) * mixed, layer / "conv.out_proj", width);
        } else {
            x = x + self_attention(g, h, layer, model);
        }
        h = g.rms_norm(x, layer / "ffn_norm", model.epsilon);
        x = x + gated_products(g, h, layer / "feed_forward", inner, model);
    }
    x = g.rms_norm(x, model.root / "embedding_norm", model.epsilon);
    return g.finish(g.output_head(x, config["tie_embedding"].flag(model.tied)));
}

constexpr GgufName lfm2_keys[]{{"shortconv.l_cache", "conv_L_cache"},
                               {"attention.layer_norm_rms_epsilon", "norm_eps"}};

constexpr GgufName lfm2_tensors[]{{"token_embd_norm", "model.embedding_norm"},
                                  {"blk.*.attn_norm", "model.layers.*.operator_norm"},
                                  {"blk.*.shortconv.in_proj", "model.layers.*.conv.in_proj"},
                                  {"blk.*.shortconv.conv", "model.layers.*.conv.conv"},
                                  {"blk.*.shortconv.out_proj", "model.layers.*.conv.out_proj"},
                                  {"blk.*.attn_q_norm", "model.layers.*.self_attn.q_layernorm"},
                                  {"blk.*.attn_k_norm", "model.layers.*.self_attn.k_layernorm"},
                                  {"blk.*.attn_output", "model.layers.*.self_attn.out_proj"},
                                  {"blk.*.ffn_norm", "model.layers.*.ffn_norm"},
                                  {"blk.*.ffn_gate", "model.layers.*.feed_forward.w1"},
                                  {"blk.*.ffn_up", "model.layers.*.feed_forward.w3"},
                                  {"blk.*.ffn_down", "model.layers.*.feed_forward.w2"}};

/// The file has the kv heads of each layer, and 0 for a convolution.
void complete_lfm2(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    config["block_auto_adjust_ff_dim"] = false;
    const nlohmann::json counts = config["num_key_value_heads"];
    if (!counts.is_array()) return;
    for (const nlohmann::json& count : counts) {
        config["layer_types"].push_back(count == 0 ? "conv" : "full_attention");
        if (count != 0) config["num_key_value_heads"] = count;
    }
}

}  // namespace

extern const Architecture lfm2{"lfm2",
                               write_lfm2,
                               {.architecture = "lfm2",
                                .keys = lfm2_keys,
                                .complete_config = complete_lfm2,
                                .tensors = lfm2_tensors}};

}  // namespace coild::model
