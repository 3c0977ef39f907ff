#include "model/architectures/decoder.h"

#include <cmath>

#include "model/architectures/rotary.h"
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

}  // namespace

DecoderConfig::DecoderConfig(JsonValue config, const Checkpoint& checkpoint,
                             const DecoderDefaults& defaults)
    : root{checkpoint.contains("norm.weight") ? "" : "model"} {
    require_one_of(config["hidden_act"], {"silu", "swish"});
    refuse_sliding_windows(config);
    const JsonValue layer_count = config["num_hidden_layers"], head_dim = config["head_dim"];
    const JsonValue head_count = config["num_attention_heads"];
    const JsonValue kv_head_count = config["num_key_value_heads"];

    layers = (root / "layers").layers(read_length(layer_count, 32, most::layers));
    width = read_length(config["hidden_size"], 4096, most::width);
    heads = read_length(head_count, 32, most::heads);
    kv_heads = read_length(kv_head_count, defaults.kv_heads, most::heads);
    if (kv_heads == 0) kv_heads = heads;
    head_width = read_length(head_dim, defaults.head_width, most::head_width);
    if (head_width == 0) head_width = width / heads;
    inner = read_length(config["intermediate_size"], defaults.inner, most::inner);
    context = read_length(config["max_position_embeddings"], defaults.context, most::context);
    vocabulary = read_length(config["vocab_size"], defaults.vocabulary, most::vocabulary);
    epsilon = read_epsilon(config["rms_norm_eps"], 1e-6F);
    tied = config["tie_word_embeddings"].flag(false);

    if (heads % kv_heads != 0)
        kv_head_count.refuse(fmt::format("it must divide the number of heads, {}", heads));
    if (head_width == 0 || head_width % 2 != 0 || head_width > most::head_width) {
        (head_dim ? head_dim : head_count)
            .refuse(fmt::format("that makes each head {} wide, and it must be even, from 2 to {}",
                                head_width, most::head_width));
    }
    const Scope beyond = root / "layers" / std::to_string(layers.size());
    if (checkpoint.contains((beyond / "input_layernorm").weight()))
        layer_count.refuse(fmt::format("the weights have more than {} layers", layers.size()));

    attention_scale = static_cast<float>(1 / std::sqrt(head_width));
    rotary = read_rotary(config, checkpoint, head_width, context);
}

Value self_attention(GraphBuilder& g, Value x, const Scope& scope, const DecoderConfig& model) {
    const auto project = [&](const char* name, std::uint32_t heads) {
        return g.linear(x, scope / name, heads * model.head_width, {.bias = model.qkv_bias});
    };
    Value q = project("q_proj", model.heads);
    Value k = project("k_proj", model.kv_heads);
    const Value v = project("v_proj", model.kv_heads);
    if (model.head_norms) {
        q = g.rms_norm(q, scope / "q_norm", model.epsilon, model.head_width);
        k = g.rms_norm(k, scope / "k_norm", model.epsilon, model.head_width);
    }
    q = g.rotate(q, model.rotary);
    k = g.rotate(k, model.rotary);
    const Value attended = g.attend(q, k, v, model.head_width, model.attention_scale);
    return g.linear(attended, scope / "o_proj", x.width, {.bias = model.attention_out_bias});
}

Value gated_feed_forward(GraphBuilder& g, Value x, const Scope& scope, const DecoderConfig& model) {
    const LinearOptions options{.bias = model.feed_forward_bias};
    const Value gate = g.silu(g.linear(x, scope / "gate_proj", model.inner, options));
    const Value up = g.linear(x, scope / "up_proj", model.inner, options);
    return g.linear(gate * up, scope / "down_proj", x.width, options);
}

}  // namespace coild::model
