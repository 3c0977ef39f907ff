// IBM's Granite 3: Llama with a multiplier on the embedding, the attention scores, the residual
// branches and the logits.
#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_granite(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_decoder(config, {"GraniteForCausalLM", "GraniteModel"});
    Decoder model(config, checkpoint);
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.feed_forward_bias = config["mlp_bias"].flag(false);
    model.attention_scale = read_factor(config["attention_multiplier"], 1, 1e6);
    const float embedding = read_factor(config["embedding_multiplier"], 1, 1e6);
    const float residual = read_factor(config["residual_multiplier"], 1, 1e6);
    const JsonValue divisor = config["logits_scaling"];
    const auto logits = static_cast<float>(divisor ? 1 / divisor.number(1e-6, 1e6) : 1);

    GraphBuilder g(checkpoint, model.context);
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, model.width) * embedding;
    for (const Scope& layer : model.layers) {
        Value h = g.rms_norm(x, layer / "input_layernorm", model.epsilon);
        x = x + self_attention(g, h, layer / "self_attn", model) * residual;
        h = g.rms_norm(x, layer / "post_attention_layernorm", model.epsilon);
        x = x + gated_feed_forward(g, h, layer / "mlp", model) * residual;
    }
    x = g.rms_norm(x, model.root / "norm", model.epsilon);
    return g.finish(g.output_head(x, model.tied) * logits);
}

constexpr GgufName granite_keys[]{{"attention.scale", "attention_multiplier"},
                                  {"embedding_scale", "embedding_multiplier"},
                                  {"residual_scale", "residual_multiplier"},
                                  {"logit_scale", "logits_scaling"}};

}  // namespace

extern const Architecture granite{
    "granite",
    write_granite,
    {.architecture = "granite", .keys = granite_keys, .pairs_rotary_rows = true}};

}  // namespace coild::model
