// Llama, and the two Qwens that differ from it in their biases and in norms of queries and keys. An
// option that config.json leaves out has the default of the family's class in `transformers`.
#include "model/architectures/llama.h"

#include <cmath>

#include "model/architectures/options.h"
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

/// A zero in `defaults` stands for the value that follows from the others.
Shape read_family_shape(JsonValue config, const Shape& defaults) {
    require_one_of(config["hidden_act"], {"silu", "swish"});
    refuse_sliding_windows(config);
    const JsonValue heads = config["num_attention_heads"], head_width = config["head_dim"];
    const JsonValue kv_heads = config["num_key_value_heads"], epsilon = config["rms_norm_eps"];

    Shape shape{.rms_norm = true};
    shape.layers = read_length(config["num_hidden_layers"], 32, max_shape.layers);
    shape.width = read_length(config["hidden_size"], 4096, max_shape.width);
    shape.heads = read_length(heads, 32, max_shape.heads);
    shape.kv_heads = read_length(kv_heads, defaults.kv_heads, max_shape.kv_heads);
    if (shape.kv_heads == 0) shape.kv_heads = shape.heads;
    shape.head_width = read_length(head_width, defaults.head_width, max_shape.head_width);
    if (shape.head_width == 0) shape.head_width = shape.width / shape.heads;
    shape.inner = read_length(config["intermediate_size"], defaults.inner, max_shape.inner);
    shape.context =
        read_length(config["max_position_embeddings"], defaults.context, max_shape.context);
    shape.vocabulary = read_length(config["vocab_size"], defaults.vocabulary, max_shape.vocabulary);
    shape.norm_epsilon = epsilon ? static_cast<float>(epsilon.number(0, 1)) : 1e-6F;

    if (shape.heads % shape.kv_heads != 0) {
        kv_heads.refuse(fmt::format("it must divide the number of heads, {}", shape.heads));
    }
    if (shape.head_width == 0 || shape.head_width % 2 != 0 ||
        shape.head_width > max_shape.head_width) {
        (head_width ? head_width : heads)
            .refuse(fmt::format("that makes each head {} wide, and it must be even, from 2 to {}",
                                shape.head_width, max_shape.head_width));
    }
    read_rotary_frequencies(config, shape);  // For what it refuses.
    return shape;
}

void apply_stored_divisors(const Checkpoint& checkpoint, std::vector<float>& frequencies) {
    const std::string name = rotary_divisors;
    if (!checkpoint.contains(name)) return;
    if (checkpoint.info(name).shape != std::vector<std::uint64_t>{frequencies.size()}) {
        fail("{} must have {} elements, half of a head's width.", name, frequencies.size());
    }
    std::vector<float> divisors(frequencies.size());
    checkpoint.read(name, 0, divisors);
    for (std::size_t i = 0; i < divisors.size(); i++) frequencies[i] /= divisors[i];
}

struct FamilyTraits {
    bool qkv_bias = false, attention_out_bias = false, feed_forward_bias = false;
    bool head_norms = false;
};

Network read_family_network(JsonValue config, const Checkpoint& checkpoint, const Shape& shape,
                            const FamilyTraits& traits) {
    const std::string prefix = checkpoint.contains("norm.weight") ? "" : "model.";
    const auto linear = [](const std::string& name, std::uint32_t inputs, std::uint32_t outputs,
                           bool bias) {
        return Linear{name + ".weight", bias ? name + ".bias" : "", inputs, outputs};
    };
    Network network{
        .shape = shape,
        .token_embedding = linear(prefix + "embed_tokens", shape.width, shape.vocabulary, false),
        .rotary_frequencies = read_rotary_frequencies(config, shape),
        .final_norm = {prefix + "norm.weight"}};
    apply_stored_divisors(checkpoint, network.rotary_frequencies);
    choose_head(config["tie_word_embeddings"].flag(false), checkpoint, network);

    const std::uint32_t queries = shape.heads * shape.head_width;
    const std::uint32_t keys = shape.kv_heads * shape.head_width;
    for (std::uint32_t index = 0; index < shape.layers; ++index) {
        const std::string name = fmt::format("{}layers.{}.", prefix, index);
        const std::string attention = name + "self_attn.", mlp = name + "mlp.";
        network.layers.push_back({
            .attention_norm = {name + "input_layernorm.weight"},
            .qkv = {linear(attention + "q_proj", shape.width, queries, traits.qkv_bias),
                    linear(attention + "k_proj", shape.width, keys, traits.qkv_bias),
                    linear(attention + "v_proj", shape.width, keys, traits.qkv_bias)},
            .query_gain = traits.head_norms ? attention + "q_norm.weight" : "",
            .key_gain = traits.head_norms ? attention + "k_norm.weight" : "",
            .attention_scale = static_cast<float>(1 / std::sqrt(shape.head_width)),
            .attention_out =
                linear(attention + "o_proj", queries, shape.width, traits.attention_out_bias),
            .feed_forward_norm = {name + "post_attention_layernorm.weight"},
            .gate = linear(mlp + "gate_proj", shape.width, shape.inner, traits.feed_forward_bias),
            .up = linear(mlp + "up_proj", shape.width, shape.inner, traits.feed_forward_bias),
            .down = linear(mlp + "down_proj", shape.inner, shape.width, traits.feed_forward_bias),
        });
    }
    if (checkpoint.contains(
            fmt::format("{}layers.{}.input_layernorm.weight", prefix, shape.layers))) {
        config["num_hidden_layers"].refuse(
            fmt::format("the weights have more than {} layers", shape.layers));
    }
    return network;
}

Shape read_llama_shape(JsonValue config) {
    require_plain_decoder(config, {"LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"});
    return read_family_shape(config, {.inner = 11008, .context = 2048, .vocabulary = 32000});
}

Shape read_qwen_shape(JsonValue config, std::uint32_t default_head_width) {
    return read_family_shape(config, {.kv_heads = 32,
                                      .head_width = default_head_width,
                                      .inner = 22016,
                                      .context = 32768,
                                      .vocabulary = 151936});
}

Shape read_qwen2_shape(JsonValue config) {
    require_plain_decoder(config, {"Qwen2ForCausalLM", "Qwen2Model"});
    return read_qwen_shape(config, 0);
}

Shape read_qwen3_shape(JsonValue config) {
    require_plain_decoder(config, {"Qwen3ForCausalLM", "Qwen3Model"});
    return read_qwen_shape(config, 128);
}

Network read_llama_network(JsonValue config, const Checkpoint& checkpoint) {
    const bool bias = config["attention_bias"].flag(false);
    return read_family_network(config, checkpoint, read_llama_shape(config),
                               {.qkv_bias = bias,
                                .attention_out_bias = bias,
                                .feed_forward_bias = config["mlp_bias"].flag(false)});
}

Network read_qwen2_network(JsonValue config, const Checkpoint& checkpoint) {
    return read_family_network(config, checkpoint, read_qwen2_shape(config), {.qkv_bias = true});
}

Network read_qwen3_network(JsonValue config, const Checkpoint& checkpoint) {
    const bool bias = config["attention_bias"].flag(false);
    return read_family_network(config, checkpoint, read_qwen3_shape(config),
                               {.qkv_bias = bias, .attention_out_bias = bias, .head_norms = true});
}

}  // namespace

const Architecture llama{
    .model_type = "llama", .read_shape = read_llama_shape, .read_network = read_llama_network};
const Architecture qwen2{
    .model_type = "qwen2", .read_shape = read_qwen2_shape, .read_network = read_qwen2_network};
const Architecture qwen3{
    .model_type = "qwen3", .read_shape = read_qwen3_shape, .read_network = read_qwen3_network};

}  // namespace coild::model
