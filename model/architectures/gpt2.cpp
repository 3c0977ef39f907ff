// An option that config.json leaves out has the default of GPT2Config in `transformers`.
#include "model/architectures/gpt2.h"

#include <cmath>

#include "model/architectures/options.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

Shape read_gpt2_shape(JsonValue config) {
    require_plain_decoder(config, {"GPT2LMHeadModel", "GPT2DoubleHeadsModel", "GPT2Model"});
    // These all name the tanh form. Plain "gelu" is the erf form, which gives other numbers.
    require_one_of(config["activation_function"], {"gelu_new", "gelu_fast", "gelu_accurate",
                                                   "gelu_pytorch_tanh", "gelu_python_tanh"});
    const auto either = [&](const char* alias, const char* key) {
        return config[alias] ? config[alias] : config[key];
    };
    const JsonValue heads = either("num_attention_heads", "n_head");
    const JsonValue epsilon = config["layer_norm_epsilon"];

    Shape shape;
    shape.layers = read_length(either("num_hidden_layers", "n_layer"), 12, max_shape.layers);
    shape.width = read_length(either("hidden_size", "n_embd"), 768, max_shape.width);
    shape.heads = shape.kv_heads = read_length(heads, 12, max_shape.heads);
    shape.head_width = shape.width / shape.heads;
    shape.inner = read_length(config["n_inner"], 4 * shape.width, max_shape.inner);
    shape.context =
        read_length(either("max_position_embeddings", "n_positions"), 1024, max_shape.context);
    shape.vocabulary = read_length(config["vocab_size"], 50257, max_shape.vocabulary);
    shape.norm_epsilon = epsilon ? static_cast<float>(epsilon.number(0, 1)) : 1e-5F;

    if (shape.width % shape.heads != 0) {
        heads.refuse(fmt::format("the number of heads must divide the width, {}", shape.width));
    }
    if (shape.head_width > max_shape.head_width) {
        heads.refuse(fmt::format("that makes each head {} wide, and the limit is {}",
                                 shape.head_width, max_shape.head_width));
    }
    return shape;
}

Network read_gpt2_network(JsonValue config, const Checkpoint& checkpoint) {
    const Shape shape = read_gpt2_shape(config);
    const std::string prefix = checkpoint.contains("transformer.wpe.weight") ? "transformer." : "";
    const auto norm = [](const std::string& name) {
        return Norm{name + ".weight", name + ".bias"};
    };
    const auto linear = [&](const std::string& name, std::uint32_t inputs, std::uint32_t outputs) {
        const std::string weights = name + ".weight";
        return Linear{weights, name + ".bias", inputs, outputs,
                      !checkpoint.info(weights).transposed};
    };

    Network network{.shape = shape,
                    .token_embedding = {prefix + "wte.weight", "", shape.width, shape.vocabulary},
                    .position_embedding = prefix + "wpe.weight",
                    .final_norm = norm(prefix + "ln_f")};
    choose_head(config["tie_word_embeddings"].flag(true), checkpoint, network);

    const bool by_width = config["scale_attn_weights"].flag(true);
    const bool by_layer = config["scale_attn_by_inverse_layer_idx"].flag(false);
    for (std::uint32_t index = 0; index < shape.layers; ++index) {
        const std::string name = fmt::format("{}h.{}.", prefix, index);
        const double divisor =
            (by_width ? std::sqrt(shape.head_width) : 1) * (by_layer ? index + 1 : 1);
        network.layers.push_back({
            .attention_norm = norm(name + "ln_1"),
            .qkv = {linear(name + "attn.c_attn", shape.width, 3 * shape.width)},
            .attention_scale = static_cast<float>(1 / divisor),
            .attention_out = linear(name + "attn.c_proj", shape.width, shape.width),
            .feed_forward_norm = norm(name + "ln_2"),
            .up = linear(name + "mlp.c_fc", shape.width, shape.inner),
            .down = linear(name + "mlp.c_proj", shape.inner, shape.width),
        });
    }
    if (checkpoint.contains(fmt::format("{}h.{}.ln_1.weight", prefix, shape.layers))) {
        config["n_layer"].refuse(fmt::format("the weights have more than {} layers", shape.layers));
    }
    return network;
}

}  // namespace

const Architecture gpt2{.model_type = "gpt2",
                        .read_shape = read_gpt2_shape,
                        .read_network = read_gpt2_network,
                        .default_boundary_text = "<|endoftext|>",
                        .default_boundary_id = 50256};

}  // namespace coild::model
