// GPT-2. An option that config.json leaves out has the default of GPT2Config in `transformers`.
#include <cmath>

#include "model/architectures/architecture.h"
#include "model/architectures/options.h"
#include "model/graph/builder.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

Graph write_gpt2(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"GPT2LMHeadModel", "GPT2DoubleHeadsModel", "GPT2Model"});
    // These all name the tanh form. Plain "gelu" is the erf form, which gives other numbers.
    require_one_of(config["activation_function"], {"gelu_new", "gelu_fast", "gelu_accurate",
                                                   "gelu_pytorch_tanh", "gelu_python_tanh"});
    const auto either = [&](const char* alias, const char* key) {
        return config[alias] ? config[alias] : config[key];
    };
    const auto layers = read_length(either("num_hidden_layers", "n_layer"), 12, most::layers);
    const auto width = read_length(either("hidden_size", "n_embd"), 768, most::width);
    const JsonValue head_count = either("num_attention_heads", "n_head");
    const auto heads = read_length(head_count, 12, most::heads), head_width = width / heads;
    const auto inner = read_length(config["n_inner"], 4 * width, most::inner);
    const auto context =
        read_length(either("max_position_embeddings", "n_positions"), 1024, most::context);
    const auto vocabulary = read_length(config["vocab_size"], 50257, most::vocabulary);
    const float epsilon = read_epsilon(config["layer_norm_epsilon"], 1e-5F);
    const bool scale_by_width = config["scale_attn_weights"].flag(true);
    const bool scale_by_layer = config["scale_attn_by_inverse_layer_idx"].flag(false);
    if (width % heads != 0)
        head_count.refuse(fmt::format("the number of heads must divide the width, {}", width));
    if (head_width > most::head_width) {
        head_count.refuse(fmt::format("that makes each head {} wide, and the limit is {}",
                                      head_width, most::head_width));
    }
    const Scope model{checkpoint.contains("transformer.wpe.weight") ? "transformer" : ""};
    require_no_more_layers(config["n_layer"], checkpoint, model / "h", layers, "ln_1");

    GraphBuilder g(checkpoint, context);
    const LinearOptions conv1d{.bias = true, .inputs_first = true};
    Value x = g.embed(model / "wte", vocabulary, width, model / "wpe");
    for (const Scope& layer : (model / "h").layers(layers)) {
        const double divisor = (scale_by_width ? std::sqrt(head_width) : 1) *
                               (scale_by_layer ? layer.layer.value_or(0) + 1 : 1);
        Value h = g.layer_norm(x, layer / "ln_1", epsilon);
        h = g.linear(h, layer / "attn.c_attn", 3 * width, conv1d);
        const Value q = h.slice(0, width), k = h.slice(width, width), v = h.slice(2 * width, width);
        h = g.attend(q, k, v, head_width, static_cast<float>(1 / divisor));
        x = x + g.linear(h, layer / "attn.c_proj", width, conv1d);

        h = g.layer_norm(x, layer / "ln_2", epsilon);
        h = g.gelu_tanh(g.linear(h, layer / "mlp.c_fc", inner, conv1d));
        x = x + g.linear(h, layer / "mlp.c_proj", width, conv1d);
    }
    x = g.layer_norm(x, model / "ln_f", epsilon);
    return g.finish(g.output_head(x, config["tie_word_embeddings"].flag(true)));
}

constexpr GgufName gpt2_keys[]{{"feed_forward_length", "n_inner"},
                               {"attention.layer_norm_epsilon", "layer_norm_epsilon"}};

constexpr GgufName gpt2_tensors[]{{"token_embd", "wte"},
                                  {"position_embd", "wpe"},
                                  {"blk.*.attn_norm", "h.*.ln_1"},
                                  {"blk.*.attn_qkv", "h.*.attn.c_attn"},
                                  {"blk.*.attn_output", "h.*.attn.c_proj"},
                                  {"blk.*.ffn_norm", "h.*.ln_2"},
                                  {"blk.*.ffn_up", "h.*.mlp.c_fc"},
                                  {"blk.*.ffn_down", "h.*.mlp.c_proj"},
                                  {"output_norm", "ln_f"}};

}  // namespace

extern const Architecture gpt2{.model_type = "gpt2",
                               .write_graph = write_gpt2,
                               .gguf = {.architecture = "gpt2",
                                        .keys = gpt2_keys,
                                        .tensors = gpt2_tensors,
                                        .has_llama_keys = false,
                                        .transposes = true},
                               .default_boundary_text = "<|endoftext|>",
                               .default_boundary_id = 50256};

}  // namespace coild::model
