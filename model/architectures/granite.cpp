// IBM's Granite 3: Llama with a multiplier on the embedding, the attention scores, the residual
// branches and the logits. In Granite MoE, a mixture of experts is the feed-forward half.
#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_granite_with(const Block& feed_forward, JsonValue config,
                         const Checkpoint& checkpoint) {
    DecoderConfig model(config, checkpoint);
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.feed_forward_bias = config["mlp_bias"].flag(false);
    const auto multiplier = [&](const char* key) {
        return static_cast<float>(config[key] ? config[key].number(1e-6, 1e6) : 1);
    };
    model.attention_scale = multiplier("attention_multiplier");
    const float embedding = multiplier("embedding_multiplier");
    const float residual = multiplier("residual_multiplier");
    const float logits = 1 / multiplier("logits_scaling");

    GraphBuilder g(checkpoint, model.context);
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, model.width) * embedding;
    for (const Scope& layer : model.layers) {
        Value h = g.rms_norm(x, layer / "input_layernorm", model.epsilon);
        x = x + self_attention(g, h, layer, model) * residual;
        h = g.rms_norm(x, layer / "post_attention_layernorm", model.epsilon);
        x = x + feed_forward(g, h, layer, model) * residual;
    }
    x = g.rms_norm(x, model.root / "norm", model.epsilon);
    return g.finish(g.output_head(x, model.tied) * logits);
}

Graph write_granite(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"GraniteForCausalLM", "GraniteModel"});
    return write_granite_with(gated_feed_forward, config, checkpoint);
}

Graph write_granite_moe(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"GraniteMoeForCausalLM", "GraniteMoeModel"});
    const op::Route route = read_experts(config, {8, 2});
    const auto mixture = [&](GraphBuilder& g, Value h, const Scope& layer,
                             const DecoderConfig& model) {
        const Scope moe = layer / "block_sparse_moe";
        const Value scores = g.linear(h, moe / "router.layer", route.experts, {.precise = true});
        return g.experts(h, g.route(scores, route.chosen), moe / "input_linear",
                         moe / "output_linear", model.inner);
    };
    return write_granite_with(mixture, config, checkpoint);
}

// The dense form has the first four.
constexpr GgufName granite_keys[]{
    {"attention.scale", "attention_multiplier"}, {"embedding_scale", "embedding_multiplier"},
    {"residual_scale", "residual_multiplier"},   {"logit_scale", "logits_scaling"},
    {"expert_count", "num_local_experts"},       {"expert_used_count", "num_experts_per_tok"}};

constexpr GgufName granite_moe_tensors[]{
    {"blk.*.ffn_gate_inp", "model.layers.*.block_sparse_moe.router.layer"},
    {"blk.*.ffn_gate_exps", "model.layers.*.block_sparse_moe.input_linear"},
    {"blk.*.ffn_up_exps", "model.layers.*.block_sparse_moe.input_linear"},
    {"blk.*.ffn_down_exps", "model.layers.*.block_sparse_moe.output_linear"}};

}  // namespace

extern const Architecture granite{
    "granite",
    write_granite,
    {.architecture = "granite", .keys = {granite_keys, 4}, .interleaves_rotary_rows = true}};

extern const Architecture granite_moe{"granitemoe",
                                      write_granite_moe,
                                      {.architecture = "granitemoe",
                                       .keys = granite_keys,
                                       .tensors = granite_moe_tensors,
                                       .interleaves_rotary_rows = true}};

}  // namespace coild::model
