#include "tests/kernels/support/setups.h"

#include <algorithm>
#include <cmath>

#include "model/io/json.h"
#include "tests/fixtures/prequantized.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {
namespace {

/// Gives the final norm a few large gains, as GPT-2's has. A quantised head is balanced for them.
void raise_some_gains(const std::string& name, std::span<float> values) {
    if (name != "ln_f.weight" && name != "model.norm.weight") return;
    for (std::size_t i = 3; i < values.size(); i += 29) values[i] *= 4;
}

/// Gates multiply the noise of four bits until it could hide a fault, so these matrices get values
/// that four bits hold.
void round_to_levels(const std::string& name, std::span<float> values) {
    raise_some_gains(name, values);
    if (!name.ends_with("_proj.weight")) return;
    const float step = name.ends_with("down_proj.weight") ? 1.0F / 128 : 1.0F / 64;
    for (float& value : values) value = std::clamp(std::round(value / step), -7.0F, 7.0F) * step;
}

/// A few of JSON's characters, so that some tokens open or close several values at once.
std::string made_up_text(std::uint32_t id) {
    constexpr std::string_view digits = "[]\",1a{}:";
    std::string text;
    for (; id != 0; id /= digits.size()) text += digits[id % digits.size()];
    return text;
}

std::string mixed_format(const std::string& tensor) {
    constexpr std::pair<const char*, const char*> formats[]{
        {"embed_tokens", "q4_k"},  {"0.self_attn.q", "q2_k"},  {"0.self_attn.k", "q4_1"},
        {"0.self_attn.v", "q3_k"}, {"0.self_attn.o", "q5_0"},  {"0.mlp.down", "q5_k"},
        {"0.mlp", "q4_k"},         {"1.self_attn.o", "mxfp4"}, {"1.self_attn.v", "q5_1"},
        {"1.self_attn", "iq4_nl"}, {"1.mlp.down", "iq4_xs"}};
    for (const auto& [part, format] : formats)
        if (tensor.find(part) != std::string::npos) return format;
    return "q6_k";
}

/// Its context is three ranges of attention, which a decoding row shares out.
Setup mixed_setup(const std::string& kernels) {
    Setup setup{{.width = 256, .heads = 4, .inner = 512, .context = 530, .tied = false}};
    setup.model.architecture = "llama";
    setup.model.kv_heads = 2;
    setup.options = {.kv_type = "q8",
                     .kernels = kernels,
                     .max_tasks = 40,
                     .max_rows = 40,
                     .kv_memory_bytes = 3 << 20};
    setup.options.tuning = {{"ATTENTION_PIECES", 4}};
    setup.change = [](model::Model& opened) {
        opened.checkpoint = prequantized(opened.checkpoint, mixed_format);
    };
    return setup;
}

/// The first layer's window leaves whole ranges of attention behind, and the second's spans two.
Setup with_windows(Setup setup) {
    setup.change = [change = setup.change](model::Model& opened) {
        change(opened);
        for (model::Node& node : opened.graph.nodes) {
            if (auto* attend = std::get_if<model::op::Attend>(&node.operation))
                attend->window = node.layer == 0 ? 37 : 270;
        }
    };
    return setup;
}

}  // namespace

Setup setup_for(const std::string& kernels, const std::string& weights) {
    if (weights == "mixed") return mixed_setup(kernels);
    if (weights == "sinks" || weights == "hybrid") {
        Setup setup = setup_for(kernels, "experts-f32");
        setup.model.architecture = weights == "sinks" ? "gpt_oss" : "qwen3_5_text";
        return setup;
    }
    if (weights.starts_with("windows-"))
        return with_windows(setup_for(kernels, weights.substr(weights.find('-') + 1)));
    if (weights.starts_with("experts-")) {
        // The experts' matrices have three panels and two. Each row takes most of the experts, and
        // a group is small, so an expert gets several groups.
        Setup setup = setup_for(kernels, weights.substr(weights.find('-') + 1));
        setup.model = {.width = 70,
                       .heads = 5,
                       .inner = 90,
                       .architecture = "granitemoe",
                       .experts = 13,
                       .chosen = 9};
        if (weights == "experts-q4_k") {
            setup.model = {.layers = 1,
                           .width = 256,
                           .heads = 4,
                           .inner = 256,
                           .context = 40,
                           .architecture = "granitemoe",
                           .experts = 5,
                           .chosen = 3};
            setup.change = [](model::Model& opened) {
                opened.checkpoint = prequantized(opened.checkpoint, [](const std::string& name) {
                    return name.ends_with("_linear.weight") ? "q4_k" : "f32";
                });
            };
            setup.options.weights = "";
        }
        setup.tokens = tiny_tokenizer_size;
        setup.options.tuning = {{"MATMUL_ROWS", 7}};
        return setup;
    }
    Setup setup;
    setup.options = {.weights = weights,
                     .kv_type = weights == "f16" || weights == "q8" ? "f16" : "f32",
                     .storage = kernels == "gpu" ? "private" : "",
                     .kernels = kernels,
                     .max_tasks = 24,
                     .max_rows = 24,
                     .kv_memory_bytes = 3 << 20};
    if (weights == "f32") {
        // More keys and more tokens than a work-group takes at once, and rows without a token.
        setup.model = {.width = 50, .heads = 5, .inner = 100, .context = 300, .vocabulary = 1130};
        setup.tokens = 1101;
        setup.options.tuning = {{"ATTENTION_PIECES", 2}};
    } else if (weights == "f16") {
        setup.model = {.width = 72, .heads = 3, .inner = 70, .context = 277, .tied = false};
        setup.model.element = Dtype::f16;
        setup.model.architecture = "qwen2";
    } else if (weights == "bf16") {
        // A head that is wider than four vectors, and no spare row in the vocabulary.
        setup.model = {.layers = 1, .width = 160, .heads = 2, .context = 70, .vocabulary = 270};
        setup.model.element = Dtype::bf16;
        setup.model.architecture = "llama";
        setup.model.kv_heads = 2;
    } else if (weights == "q8") {
        // More segments of inputs than a work-group has slices, and a part of one.
        setup.model = {.width = 90, .heads = 2, .inner = 2100, .edit = raise_some_gains};
    } else {
        setup.model = {.width = 128, .heads = 4, .inner = 530, .context = 80, .tied = false};
        setup.model.architecture = "qwen3";
        setup.model.kv_heads = 2;
        setup.model.head_width = 44;
        setup.model.edit = round_to_levels;
    }
    return setup;
}

model::Model make_model(const Setup& setup) {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), setup.model);
    std::string more;
    for (std::uint32_t id = tiny_tokenizer_size; id < setup.tokens; id++)
        more += model::json_string(made_up_text(id)) + ':' + std::to_string(id) + ',';
    std::string tokenizer = read_file(folder.path() / "tokenizer.json");
    write_file(folder.path() / "tokenizer.json",
               tokenizer.insert(tokenizer.find(R"("<|endoftext|>":)"), more));
    model::Model opened = model::open_model(folder.path());
    setup.change(opened);
    return opened;
}

}  // namespace coild::tests
