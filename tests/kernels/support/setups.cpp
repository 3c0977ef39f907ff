#include "tests/kernels/support/setups.h"

#include <algorithm>
#include <cmath>

#include "model/io/json.h"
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

}  // namespace

Setup setup_for(const std::string& kernels, const std::string& weights) {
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
        // More blocks of inputs than a work-group has slices, or a chunk of a panel has blocks.
        setup.model = {.width = 90, .heads = 2, .inner = 600, .edit = raise_some_gains};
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
