// OpenAI's gpt-oss. Every other layer sees only a window, and each head of attention has a sink.
// The experts have biases and a clamped gate, and are published in MXFP4.
#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

constexpr DecoderDefaults gpt_oss_defaults{.layers = 36,
                                           .width = 2880,
                                           .heads = 64,
                                           .kv_heads = 8,
                                           .head_width = 64,
                                           .inner = 2880,
                                           .context = 131072,
                                           .vocabulary = 201088,
                                           .epsilon = 1e-5F,
                                           .rotary = {.default_theta = 150000},
                                           .mixes_windows = true};

Graph write_gpt_oss(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"GptOssForCausalLM", "GptOssModel"}, {.quant_method = "mxfp4"});
    if (config["rope_scaling"].is_off() && !config["rope_parameters"])
        config["rope_parameters"].refuse("it must say how positions are scaled");
    if (config["swiglu_alpha"] && !config["swiglu_alpha"].equals(1.702))
        config["swiglu_alpha"].refuse("coild implements only 1.702");
    DecoderConfig model(config, checkpoint, gpt_oss_defaults);
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(true);
    model.sinks = true;
    place_windows(config, 2, {model.positions.front().rotary, read_window(config, 128)}, model);

    const op::Route route = read_experts(config, {128, 4});
    const JsonValue clamp = config["swiglu_limit"];
    const auto limit = static_cast<float>(clamp ? clamp.number(1e-6, 1e30) : 7);
    const auto feed_forward = [&](GraphBuilder& g, Value h, const Scope& layer,
                                  const DecoderConfig& sizes) {
        const Value scores =
            g.linear(h, layer / "mlp.router", route.experts, {.bias = true, .precise = true});
        return g.experts(h, g.route(scores, route.chosen), layer / "mlp.experts.gate_up_proj",
                         layer / "mlp.experts.down_proj", sizes.inner,
                         {.bias = true, .limit = limit});
    };
    return write_decoder(model, checkpoint, self_attention, feed_forward);
}

constexpr GgufName gpt_oss_keys[]{{"expert_count", "num_local_experts"},
                                  {"expert_used_count", "num_experts_per_tok"},
                                  {"expert_feed_forward_length", "intermediate_size"},
                                  {"attention.sliding_window", "sliding_window"}};

constexpr GgufName gpt_oss_tensors[]{
    {"blk.*.attn_sinks", "model.layers.*.self_attn.sinks"},
    {"blk.*.post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"blk.*.ffn_gate_inp", "model.layers.*.mlp.router"},
    {"blk.*.ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_down_exps", "model.layers.*.mlp.experts.down_proj"}};

/// The published models use YaRN with `truncate` off, which early GGUF files do not record.
void complete_gpt_oss(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    if (config.contains("rope_scaling")) config["rope_scaling"].emplace("truncate", false);
}

}  // namespace

extern const Architecture gpt_oss{"gpt_oss",
                                  write_gpt_oss,
                                  {.architecture = "gpt-oss",
                                   .keys = gpt_oss_keys,
                                   .complete_config = complete_gpt_oss,
                                   .tensors = gpt_oss_tensors}};

}  // namespace coild::model
