// Gemma 3. Each half of a layer has a norm after it as well as before it. Most layers see only a
// window, and have rotary positions of their own. The larger models wrap it with a vision tower.
#include <cmath>

#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

constexpr DecoderDefaults gemma3_defaults{
    .layers = 26,
    .width = 2304,
    .heads = 8,
    .kv_heads = 4,
    .head_width = 256,
    .inner = 9216,
    .context = 131072,
    .vocabulary = 262208,
    .tied = true,
    .rotary = {.layer_type = "full_attention", .default_theta = 1e6},
    .gelu = true,
    .mixes_windows = true};

void read_gemma3_windows(JsonValue config, DecoderConfig& model) {
    const RotaryKeys keys{
        .layer_type = "sliding_attention", .theta = "rope_local_base_freq", .scaled = false};
    const Positions local{
        read_rotary(config, keys, Checkpoint::empty(), model.head_width, model.context),
        read_window(config, 4096)};
    const auto period = read_length(config["sliding_window_pattern"], 6, most::layers);
    place_windows(config, period, local, model);
}

Graph write_gemma3_text(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Gemma3ForCausalLM", "Gemma3TextModel"});
    for (const char* key :
         {"attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention"})
        if (!config[key].is_off()) config[key].refuse(not_implemented);
    DecoderConfig model(config, checkpoint, gemma3_defaults);
    read_gemma3_windows(config, model);
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.head_norms = true;
    model.gain_offset = 1;
    const JsonValue scalar = config["query_pre_attn_scalar"];
    model.attention_scale =
        static_cast<float>(1 / std::sqrt(scalar ? scalar.number(1e-6, 1e6) : 256));

    GraphBuilder g(checkpoint, model.context);
    const auto norm = [&](Value x, const Scope& scope) {
        return g.rms_norm(x, scope, model.epsilon, 0, model.gain_offset);
    };
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, model.width) *
              static_cast<float>(std::sqrt(model.width));
    for (const Scope& layer : model.layers) {
        Value h = self_attention(g, norm(x, layer / "input_layernorm"), layer, model);
        x = x + norm(h, layer / "post_attention_layernorm");
        h = gated_feed_forward(g, norm(x, layer / "pre_feedforward_layernorm"), layer, model);
        x = x + norm(h, layer / "post_feedforward_layernorm");
    }
    return g.finish(g.output_head(norm(x, model.root / "norm"), model.tied, model.output_head));
}

Graph write_gemma3(JsonValue config, const Checkpoint& checkpoint) {
    return write_gemma3_text(text_config(config, "Gemma3ForConditionalGeneration", "gemma3_text"),
                             checkpoint);
}

constexpr GgufName gemma3_keys[]{{"attention.sliding_window", "sliding_window"},
                                 {"rope.freq_base_swa", "rope_local_base_freq"}};

constexpr GgufName gemma3_tensors[]{
    {"blk.*.post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"blk.*.ffn_norm", "model.layers.*.pre_feedforward_layernorm"},
    {"blk.*.post_ffw_norm", "model.layers.*.post_feedforward_layernorm"}};

/// A GGUF file lacks `query_pre_attn_scalar`. It is the head's width in all but the 27B model,
/// which is recognised by its 62 layers.
void complete_gemma3(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    const int share = config["hidden_size"].get<int>() / config["num_attention_heads"].get<int>();
    config["query_pre_attn_scalar"] =
        config["num_hidden_layers"] == 62 ? share : config["head_dim"].get<int>();
    if (!config.contains("sliding_window")) config["sliding_window_pattern"] = 1;
}

constexpr std::string_view gemma3_image_token = "<image_soft_token>";

}  // namespace

extern const Architecture gemma3_text{.model_type = "gemma3_text",
                                      .write_graph = write_gemma3_text,
                                      .gguf = {.architecture = "gemma3",
                                               .optional_keys = gemma3_keys,
                                               .complete_config = complete_gemma3,
                                               .tensors = gemma3_tensors,
                                               .gain_offset = 1},
                                      .image_token = gemma3_image_token};

extern const Architecture gemma3{
    .model_type = "gemma3", .write_graph = write_gemma3, .image_token = gemma3_image_token};

}  // namespace coild::model
