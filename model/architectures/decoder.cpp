#include "model/architectures/decoder.h"

#include <cmath>

#include "model/io/error.h"

namespace coild::model {
namespace {

void refuse_sliding_windows(JsonValue config) {
    if (config["use_sliding_window"].flag(false)) {
        config["use_sliding_window"].refuse(not_implemented);
    }
    if (const JsonValue kinds = config["layer_types"]) {
        for (const JsonValue& kind : kinds.items()) require_one_of(kind, {"full_attention"});
    }
}

/// The start of the tensors' names, which depends on the class that saved them.
Scope find_root(const Checkpoint& checkpoint) {
    for (const char* name : {"", "language_model.model", "model.language_model"})
        if (checkpoint.contains((Scope{name} / "norm").weight())) return {name};
    return {"model"};
}

}  // namespace

DecoderConfig::DecoderConfig(JsonValue config, const Checkpoint& checkpoint,
                             const DecoderDefaults& defaults)
    : root(find_root(checkpoint)),
      output_head{root.name == "language_model.model" ? "language_model.lm_head" : "lm_head"},
      gelu(defaults.gelu) {
    if (gelu)
        require_one_of(config["hidden_activation"], {"gelu_pytorch_tanh", "gelu_new"});
    else
        require_one_of(config["hidden_act"], {"silu", "swish"});
    if (!defaults.mixes_windows) refuse_sliding_windows(config);
    const JsonValue layer_count = config["num_hidden_layers"], head_dim = config["head_dim"];
    const JsonValue head_count = config["num_attention_heads"];
    const JsonValue kv_head_count = config["num_key_value_heads"];

    layers = (root / "layers").layers(read_length(layer_count, defaults.layers, most::layers));
    width = read_length(config["hidden_size"], defaults.width, most::width);
    heads = read_length(head_count, defaults.heads, most::heads);
    kv_heads = read_length(kv_head_count, defaults.kv_heads, most::heads);
    if (kv_heads == 0) kv_heads = heads;
    head_width = read_length(head_dim, defaults.head_width, most::head_width);
    if (head_width == 0) head_width = width / heads;
    inner = read_length(config["intermediate_size"], defaults.inner, most::inner);
    context = read_length(config["max_position_embeddings"], defaults.context, most::context);
    vocabulary = read_length(config["vocab_size"], defaults.vocabulary, most::vocabulary);
    epsilon = read_epsilon(config["rms_norm_eps"], defaults.epsilon);
    tied = config["tie_word_embeddings"].flag(defaults.tied);

    if (heads % kv_heads != 0)
        kv_head_count.refuse(fmt::format("it must divide the number of heads, {}", heads));
    if (head_width == 0 || head_width % 2 != 0 || head_width > most::head_width) {
        (head_dim ? head_dim : head_count)
            .refuse(fmt::format("that makes each head {} wide, and it must be even, from 2 to {}",
                                head_width, most::head_width));
    }
    require_no_more_layers(layer_count, checkpoint, root / "layers", layers.size(),
                           "input_layernorm");

    attention_scale = static_cast<float>(1 / std::sqrt(head_width));
    positions.assign(layers.size(),
                     {read_rotary(config, defaults.rotary, checkpoint, head_width, context)});
}

std::uint32_t read_window(JsonValue config, std::uint32_t if_left_out) {
    const JsonValue window = config["sliding_window"];
    return window.is_null() ? 0 : read_length(window, if_left_out, UINT32_MAX);
}

std::vector<bool> layers_of_kind(JsonValue config, std::string_view other,
                                 const DecoderConfig& model,
                                 const std::function<bool(std::size_t)>& otherwise) {
    const JsonValue list = config["layer_types"];
    const std::vector<JsonValue> types = list ? list.items() : std::vector<JsonValue>();
    if (list && types.size() != model.layers.size()) list.refuse("it needs a type for each layer");
    for (const JsonValue& type : types) require_one_of(type, {"full_attention", other});
    std::vector<bool> found(model.layers.size());
    for (std::size_t i = 0; i < found.size(); i++)
        found[i] = list ? types[i].text() == other : otherwise(i);
    return found;
}

void require_attention(JsonValue config, const std::vector<bool>& others) {
    if (std::ranges::count(others, false) == 0)
        config["layer_types"].refuse("at least one layer must have full attention");
}

void place_windows(JsonValue config, std::uint32_t period, const Positions& sliding,
                   DecoderConfig& model) {
    const std::vector<bool> slides = layers_of_kind(
        config, "sliding_attention", model, [&](std::size_t i) { return (i + 1) % period != 0; });
    for (std::size_t i = 0; i < slides.size(); i++)
        if (slides[i]) model.positions[i] = sliding;
}

op::Route read_experts(JsonValue config, const op::Route& if_left_out) {
    const JsonValue count = config[config["num_experts"] ? "num_experts" : "num_local_experts"];
    const JsonValue chosen = config["num_experts_per_tok"];
    op::Route sizes{read_length(count, if_left_out.experts, most::experts),
                    read_length(chosen, if_left_out.chosen, most::experts)};
    if (sizes.chosen > sizes.experts) chosen.refuse("there are not that many experts");
    return sizes;
}

JsonValue text_config(JsonValue config, std::string_view model_class, std::string_view text_type) {
    require_plain_model(config, {model_class});
    const JsonValue text = config["text_config"];
    if (!text) text.refuse("it must describe the text model");
    require_one_of(text["model_type"], {text_type});
    return text;
}

Value self_attention(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
    const auto project = [&](const char* name, std::uint32_t heads) {
        return g.linear(x, layer / "self_attn" / name, heads * model.head_width,
                        {.bias = model.qkv_bias});
    };
    const Value q = project("q_proj", model.heads);
    const Value k = project("k_proj", model.kv_heads);
    const Value v = project("v_proj", model.kv_heads);
    return attend_and_project(g, q, k, v, layer, model);
}

Value attend_heads(GraphBuilder& g, Value q, Value k, Value v, const Scope& layer,
                   const DecoderConfig& model) {
    const Scope scope = layer / "self_attn";
    const auto& [rotary, window] = model.positions.at(layer.layer.value_or(0));
    if (model.head_norms) {
        const std::string name(model.head_norm_name);
        q = g.rms_norm(q, scope / ("q_" + name), model.epsilon, model.head_width,
                       model.gain_offset);
        k = g.rms_norm(k, scope / ("k_" + name), model.epsilon, model.head_width,
                       model.gain_offset);
    }
    if (rotary) {
        q = g.rotate(q, *rotary);
        k = g.rotate(k, *rotary);
    }
    return g.attend(q, k, v, model.head_width, model.attention_scale, window,
                    model.sinks ? std::optional(scope / "sinks") : std::nullopt);
}

Value attend_and_project(GraphBuilder& g, Value q, Value k, Value v, const Scope& layer,
                         const DecoderConfig& model) {
    return g.linear(attend_heads(g, q, k, v, layer, model),
                    layer / "self_attn" / model.attention_out_name, model.width,
                    {.bias = model.attention_out_bias});
}

Value gated_products(GraphBuilder& g, Value x, const Scope& scope, std::uint32_t inner,
                     const DecoderConfig& model) {
    const LinearOptions options{.bias = model.feed_forward_bias};
    const GatedNames& names = model.gated_names;
    Value gate = g.linear(x, scope / names.gate, inner, options);
    gate = model.gelu ? g.gelu_tanh(gate) : g.silu(gate);
    const Value up = g.linear(x, scope / names.up, inner, options);
    return g.linear(gate * up, scope / names.down, x.width, options);
}

Value gated_feed_forward(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
    return gated_products(g, x, layer / "mlp", model.inner, model);
}

Graph write_decoder(const DecoderConfig& model, const Checkpoint& checkpoint,
                    const Block& attention, const Block& feed_forward) {
    GraphBuilder g(checkpoint, model.context);
    Value x = g.embed(model.root / "embed_tokens", model.vocabulary, model.width);
    for (const Scope& layer : model.layers) {
        Value h = g.rms_norm(x, layer / "input_layernorm", model.epsilon, 0, model.gain_offset);
        x = x + attention(g, h, layer, model);
        h = g.rms_norm(x, layer / "post_attention_layernorm", model.epsilon, 0, model.gain_offset);
        x = x + feed_forward(g, h, layer, model);
    }
    x = g.rms_norm(x, model.root / "norm", model.epsilon, 0, model.gain_offset);
    return g.finish(g.output_head(x, model.tied, model.output_head));
}

}  // namespace coild::model
