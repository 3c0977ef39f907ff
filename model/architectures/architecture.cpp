#include "model/architectures/architecture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "model/io/error.h"

namespace coild::model {

extern const Architecture gpt2, llama, qwen2, qwen3, qwen3_moe, granite, granite_moe, mistral,
    mistral3, phi3, smollm3, gemma3_text, gemma3, gemma4_text, gemma4, gemma4_unified_text,
    gemma4_unified, gpt_oss, bert, xlm_roberta, lfm2, qwen3_5, qwen3_5_text, qwen3_5_moe,
    qwen3_5_moe_text;

std::span<const Architecture* const> all_architectures() {
    static constexpr std::array all{&gpt2,
                                    &llama,
                                    &qwen2,
                                    &qwen3,
                                    &qwen3_moe,
                                    &granite,
                                    &granite_moe,
                                    &mistral,
                                    &mistral3,
                                    &phi3,
                                    &smollm3,
                                    &gemma3_text,
                                    &gemma3,
                                    &gemma4_text,
                                    &gemma4,
                                    &gemma4_unified_text,
                                    &gemma4_unified,
                                    &gpt_oss,
                                    &bert,
                                    &xlm_roberta,
                                    &lfm2,
                                    &qwen3_5,
                                    &qwen3_5_text,
                                    &qwen3_5_moe,
                                    &qwen3_5_moe_text};
    return all;
}

const Architecture& find_architecture(JsonValue config) {
    const JsonValue model_type = config["model_type"];
    std::vector<std::string_view> known;
    for (const Architecture* architecture : all_architectures()) {
        if (model_type && model_type.text() == architecture->model_type) return *architecture;
        known.push_back(architecture->model_type);
    }
    model_type.refuse(
        fmt::format("the architectures that coild serves are: {}", fmt::join(known, ", ")));
}

Graph read_graph(JsonValue config, const Checkpoint& checkpoint) {
    return find_architecture(config).write_graph(config, checkpoint);
}

void check_tensors(const Graph& graph, const Checkpoint& checkpoint, const std::string& origin) {
    for (const auto& [name, expected] : graph.tensor_shapes()) {
        const std::vector<std::uint64_t> shape = checkpoint.info(name).shape;
        if (shape == expected) continue;
        fail(
            "{}: {} has the shape [{}] but config.json makes it [{}]. Check that they belong "
            "together.",
            origin, name, printable(fmt::to_string(fmt::join(shape, ", "))),
            fmt::join(expected, ", "));
    }
}

}  // namespace coild::model
