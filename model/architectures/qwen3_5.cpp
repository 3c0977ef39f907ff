// Qwen3.5 and 3.6, dense or with experts. Three layers in four have Gated DeltaNet in place of
// attention, and attention has a gate on its output. The published models also have a vision tower.
#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

op::DeltaRule read_delta_rule(JsonValue config) {
    const auto head_width = [&](const char* key) {
        const std::uint32_t width = read_length(config[key], 128, most::head_width);
        if (width % 16 != 0) config[key].refuse("it must be a multiple of 16");
        return width;
    };
    op::DeltaRule rule{
        .key_heads = read_length(config["linear_num_key_heads"], 16, most::heads),
        .key_width = head_width("linear_key_head_dim"),
        .value_heads = read_length(config["linear_num_value_heads"], 32, most::heads),
        .value_width = head_width("linear_value_head_dim")};
    if (rule.value_heads % rule.key_heads != 0)
        config["linear_num_key_heads"].refuse("it must divide the number of value heads");
    return rule;
}

// A GGUF file has the value heads in another order, so its tensors have names of their own. Newer
// files join the input matrices in pairs.
Value delta_net(GraphBuilder& g, Value x, const Scope& layer, op::DeltaRule rule,
                std::uint32_t taps, float epsilon, const Checkpoint& checkpoint) {
    rule.converted = checkpoint.contains((layer / "gguf_linear_attn.rates").name);
    const Scope scope = layer / (rule.converted ? "gguf_linear_attn" : "linear_attn");
    rule.rates = (scope / (rule.converted ? "rates" : "A_log")).name;
    rule.biases = (scope / (rule.converted ? "dt.bias" : "dt_bias")).name;
    const auto project = [&](const std::string& a, std::uint32_t first, const std::string& b,
                             std::uint32_t second) {
        const Scope joined = scope / ("in_proj_" + a + b);
        if (!checkpoint.contains(joined.weight()))
            return std::pair{g.linear(x, scope / ("in_proj_" + a), first),
                             g.linear(x, scope / ("in_proj_" + b), second)};
        const Value both = g.linear(x, joined, first + second);
        return std::pair{both.slice(0, first), both.slice(first, second)};
    };
    const std::uint32_t values = rule.value_heads * rule.value_width;
    const auto [qkv, z] = project("qkv", 2 * rule.key_heads * rule.key_width + values, "z", values);
    const auto [b, a] = project("b", rule.value_heads, "a", rule.value_heads);
    Value h = g.delta_rule(g.convolve(qkv, scope / "conv1d", taps, true), b, a, rule);
    h = g.rms_norm(h, scope / "norm", epsilon, rule.value_width);
    return g.linear(h * g.silu(z), scope / "out_proj", x.width);
}

Value gated_attention(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
    const LinearOptions options{.bias = model.qkv_bias};
    const Value both =
        g.linear(x, layer / "self_attn.q_proj", 2 * model.heads * model.head_width, options);
    const Value k =
        g.linear(x, layer / "self_attn.k_proj", model.kv_heads * model.head_width, options);
    const Value v = g.linear(x, layer / "self_attn.v_proj", k.width, options);
    const Value h = attend_heads(g, both.alternate_runs(0, model.head_width), k, v, layer, model);
    const Value gate =
        g.activate(both.alternate_runs(1, model.head_width), op::Activation::sigmoid);
    return g.linear(h * gate, layer / "self_attn.o_proj", x.width, options);
}

/// Routed experts, plus one shared expert with a sigmoid gate.
Block qwen3_5_experts(JsonValue config) {
    const op::Route route = read_experts(config, {256, 8});
    const auto inner = read_length(config["moe_intermediate_size"], 512, most::inner);
    const auto shared_inner =
        read_length(config["shared_expert_intermediate_size"], 512, most::inner);
    return [=](GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
        const Value scores = g.linear(x, layer / "mlp.gate", route.experts, {.precise = true});
        const Value share = g.linear(x, layer / "mlp.shared_expert_gate", 1, {.precise = true});
        Value h = gated_products(g, x, layer / "mlp.shared_expert", shared_inner, model);
        h = h * g.activate(share, op::Activation::sigmoid);
        return h + g.experts(x, g.route(scores, route.chosen), layer / "mlp.experts.gate_up_proj",
                             layer / "mlp.experts.down_proj", inner);
    };
}

template <bool has_experts, bool has_vision>
Graph write_qwen3_5(JsonValue whole, const Checkpoint& checkpoint) {
    const std::string family = has_experts ? "Qwen3_5Moe" : "Qwen3_5";
    const JsonValue config = has_vision
                                 ? text_config(whole, family + "ForConditionalGeneration",
                                               has_experts ? "qwen3_5_moe_text" : "qwen3_5_text")
                                 : whole;
    require_plain_model(config, {family + "ForCausalLM", family + "TextModel"});
    DecoderConfig model(config, checkpoint,
                        {.layers = has_experts ? 40 : 32,
                         .width = has_experts ? 2048 : 4096,
                         .heads = 16,
                         .kv_heads = has_experts ? 2 : 4,
                         .head_width = 256,
                         .inner = 12288,
                         .context = 32768,
                         .vocabulary = 248320,
                         .rotary = {.partial = true, .default_share = 0.25, .has_axes = true},
                         .mixes_windows = true});
    model.tied = whole["tie_word_embeddings"].flag(model.tied);
    model.qkv_bias = config["attention_bias"].flag(false);
    model.head_norms = true;
    model.gain_offset = 1;

    const op::DeltaRule rule = read_delta_rule(config);
    const auto taps = read_length(config["linear_conv_kernel_dim"], 4, most::taps);
    const auto period = read_length(config["full_attention_interval"], 4, most::layers);
    const std::vector<bool> linear = layers_of_kind(
        config, "linear_attention", model, [&](std::size_t i) { return (i + 1) % period != 0; });
    require_attention(config, linear);
    const auto mix = [&](GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& sizes) {
        if (!linear[layer.layer.value_or(0)]) return gated_attention(g, x, layer, sizes);
        return delta_net(g, x, layer, rule, taps, sizes.epsilon, checkpoint);
    };
    return write_decoder(model, checkpoint, mix,
                         has_experts ? qwen3_5_experts(config) : gated_feed_forward);
}

constexpr GgufName qwen3_5_keys[]{{"ssm.conv_kernel", "linear_conv_kernel_dim"},
                                  {"ssm.state_size", "linear_key_head_dim"},
                                  {"ssm.group_count", "linear_num_key_heads"},
                                  {"ssm.time_step_rank", "linear_num_value_heads"},
                                  {"ssm.inner_size", "linear_value_head_dim"}};

constexpr GgufName qwen3_5_optional_keys[]{
    {"full_attention_interval", "full_attention_interval"},
    {"attention.recurrent_layers", "layer_types"},
    {"rope.dimension_sections", "mrope_section"},
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_feed_forward_length", "moe_intermediate_size"},
    {"expert_shared_feed_forward_length", "shared_expert_intermediate_size"}};

constexpr GgufName qwen3_5_tensors[]{
    {"blk.*.attn_qkv", "model.layers.*.gguf_linear_attn.in_proj_qkv"},
    {"blk.*.attn_gate", "model.layers.*.gguf_linear_attn.in_proj_z"},
    {"blk.*.attn_qkv_gate", "model.layers.*.gguf_linear_attn.in_proj_qkvz"},
    {"blk.*.ssm_beta", "model.layers.*.gguf_linear_attn.in_proj_b"},
    {"blk.*.ssm_alpha", "model.layers.*.gguf_linear_attn.in_proj_a"},
    {"blk.*.ssm_beta_alpha", "model.layers.*.gguf_linear_attn.in_proj_ba"},
    {"blk.*.ssm_conv1d", "model.layers.*.gguf_linear_attn.conv1d"},
    {"blk.*.ssm_a", "model.layers.*.gguf_linear_attn.rates"},
    {"blk.*.ssm_dt", "model.layers.*.gguf_linear_attn.dt"},
    {"blk.*.ssm_norm", "model.layers.*.gguf_linear_attn.norm"},
    {"blk.*.ssm_out", "model.layers.*.gguf_linear_attn.out_proj"},
    {"blk.*.post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"blk.*.ffn_gate_inp", "model.layers.*.mlp.gate"},
    {"blk.*.ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_gate_up_exps", "model.layers.*.mlp.experts.gate_up_proj"},
    {"blk.*.ffn_down_exps", "model.layers.*.mlp.experts.down_proj"},
    {"blk.*.ffn_gate_inp_shexp", "model.layers.*.mlp.shared_expert_gate"},
    {"blk.*.ffn_gate_shexp", "model.layers.*.mlp.shared_expert.gate_proj"},
    {"blk.*.ffn_up_shexp", "model.layers.*.mlp.shared_expert.up_proj"},
    {"blk.*.ffn_down_shexp", "model.layers.*.mlp.shared_expert.down_proj"}};

/// The file has the width of all value heads together, and flags for the layers' types.
void complete_qwen3_5(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    nlohmann::json& width = config["linear_value_head_dim"];
    const double each = width.get<double>() / config["linear_num_value_heads"].get<double>();
    if (each >= 1 && each <= most::head_width) width = static_cast<int>(each);
    if (!config.contains("layer_types")) return;
    nlohmann::json types = nlohmann::json::array();
    for (const nlohmann::json& flag : config["layer_types"])
        if (types.size() < config["num_hidden_layers"].get<std::size_t>())
            types.push_back(flag == 0 ? "full_attention" : "linear_attention");
    config["layer_types"] = types;
}

constexpr Architecture qwen3_5_form(std::string_view type,
                                    decltype(Architecture::write_graph) write,
                                    std::string_view gguf_name = "") {
    return {.model_type = type,
            .write_graph = write,
            .gguf = {.architecture = gguf_name,
                     .keys = qwen3_5_keys,
                     .optional_keys = qwen3_5_optional_keys,
                     .complete_config = complete_qwen3_5,
                     .tensors = qwen3_5_tensors,
                     .has_partial_rotary = true,
                     .gain_offset = 1},
            .turn_end = "<|im_end|>"};
}

}  // namespace

extern const Architecture qwen3_5 = qwen3_5_form("qwen3_5", write_qwen3_5<false, true>);
extern const Architecture qwen3_5_text =
    qwen3_5_form("qwen3_5_text", write_qwen3_5<false, false>, "qwen35");
extern const Architecture qwen3_5_moe = qwen3_5_form("qwen3_5_moe", write_qwen3_5<true, true>);
extern const Architecture qwen3_5_moe_text =
    qwen3_5_form("qwen3_5_moe_text", write_qwen3_5<true, false>, "qwen35moe");

}  // namespace coild::model
