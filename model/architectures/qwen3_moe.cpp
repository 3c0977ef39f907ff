// Qwen3 MoE: Qwen3 with a mixture of experts as the feed-forward half of some or all layers.
#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_qwen3_moe(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Qwen3MoeForCausalLM", "Qwen3MoeModel"});
    DecoderConfig model(config, checkpoint,
                        {.layers = 24,
                         .width = 2048,
                         .kv_heads = 4,
                         .inner = 6144,
                         .context = 32768,
                         .vocabulary = 151936});
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.head_norms = true;

    const op::Route route = read_experts(config, {128, 8});
    if (!config["norm_topk_prob"].flag(false))
        config["norm_topk_prob"].refuse("coild implements only true");
    const auto inner = read_length(config["moe_intermediate_size"], 768, most::inner);
    const auto step = read_length(config["decoder_sparse_step"], 1, most::layers);
    const std::set<std::size_t> dense = read_layer_numbers(config["mlp_only_layers"]);

    const auto feed_forward = [&](GraphBuilder& g, Value h, const Scope& layer,
                                  const DecoderConfig& sizes) {
        const std::uint32_t number = layer.layer.value_or(0);
        if (dense.contains(number) || (number + 1) % step != 0)
            return gated_feed_forward(g, h, layer, sizes);
        const Value scores = g.linear(h, layer / "mlp.gate", route.experts, {.precise = true});
        return g.experts(h, g.route(scores, route.chosen), layer / "mlp.experts.gate_up_proj",
                         layer / "mlp.experts.down_proj", inner);
    };
    return write_decoder(model, checkpoint, self_attention, feed_forward);
}

constexpr GgufName qwen3_moe_keys[]{{"expert_count", "num_experts"},
                                    {"expert_used_count", "num_experts_per_tok"},
                                    {"expert_feed_forward_length", "moe_intermediate_size"}};

constexpr GgufName qwen3_moe_tensors[]{
    {"blk.*.ffn_gate_inp", "model.layers.*.mlp.gate"},
    {"blk.*.ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_down_exps", "model.layers.*.mlp.experts.down_proj"}};

void complete_qwen3_moe(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    config["norm_topk_prob"] = true;
}

}  // namespace

extern const Architecture qwen3_moe{"qwen3_moe",
                                    write_qwen3_moe,
                                    {.architecture = "qwen3moe",
                                     .keys = qwen3_moe_keys,
                                     .complete_config = complete_qwen3_moe,
                                     .tensors = qwen3_moe_tensors}};

}  // namespace coild::model
