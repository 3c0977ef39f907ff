#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "model/architectures/options.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

/// Copies an architecture's keys into a config, and remembers which of them it has seen.
class ConfigTranslation {
public:
    ConfigTranslation(const GgufMetadata& metadata, std::string_view architecture)
        : metadata_(metadata), prefix_(std::string(architecture) + ".") {}

    bool has(std::string_view key) { return metadata_.has(use(key)); }
    std::string use(std::string_view key) {
        return *used_.insert(prefix_ + std::string(key)).first;
    }

    std::int64_t copy_length(std::string_view key, std::string_view name, std::uint32_t max) {
        const std::int64_t length = metadata_.integer(use(key), 1, max);
        config[name] = length;
        return length;
    }

    void copy_number(std::string_view key, std::string_view name) {
        const double number = metadata_.number(use(key));
        config[name] = number;
        if (number == std::trunc(number) && std::abs(number) < 0x1p53)
            config[name] = static_cast<std::int64_t>(number);
    }

    /// Refuses any value of `key` but the one that coild implements.
    void require(std::string_view key, std::int64_t value) {
        if (has(key) && metadata_.number(use(key)) != static_cast<double>(value)) {
            metadata_.refuse(use(key), fmt::format("coild implements only {} here", value));
        }
    }

    /// An option that is zero is off.
    void refuse_the_rest() const {
        for (const auto& [key, value] : metadata_.values) {
            if (key.starts_with(prefix_) && !used_.contains(key) &&
                value.numbers != std::vector{0.0}) {
                metadata_.refuse(key, not_implemented);
            }
        }
    }

    nlohmann::json config;

private:
    const GgufMetadata& metadata_;
    std::string prefix_;
    std::set<std::string> used_;
};

void translate_llama_keys(const GgufMetadata& metadata, std::int64_t head_width,
                          ConfigTranslation& keys) {
    keys.copy_number("attention.layer_norm_rms_epsilon", "rms_norm_eps");
    keys.copy_length(
        keys.has("attention.head_count_kv") ? "attention.head_count_kv" : "attention.head_count",
        "num_key_value_heads", most::heads);
    keys.config["head_dim"] = head_width;
    if (keys.has("attention.key_length"))
        head_width = keys.copy_length("attention.key_length", "head_dim", most::head_width);
    keys.require("attention.value_length", head_width);

    keys.require("rope.dimension_count", head_width);
    if (keys.has("rope.freq_base")) keys.copy_number("rope.freq_base", "rope_theta");
    const std::string kind_key = keys.use("rope.scaling.type");
    const std::string kind = metadata.has(kind_key) ? metadata.text(kind_key) : "linear";
    if (kind != "linear" && kind != "none") metadata.refuse(kind_key, not_implemented);
    if (keys.has("rope.scaling.factor") && kind == "linear") {
        const double factor = metadata.number(keys.use("rope.scaling.factor"));
        keys.config["rope_scaling"] = {{"rope_type", "linear"},
                                       {"factor", factor == 0 ? 1 : factor}};
    }
}

}  // namespace

const Architecture& find_gguf_architecture(const GgufMetadata& metadata) {
    std::vector<std::string_view> known;
    for (const Architecture* architecture : all_architectures()) {
        if (architecture->gguf.architecture == metadata.text("general.architecture"))
            return *architecture;
        known.push_back(architecture->gguf.architecture);
    }
    metadata.refuse("general.architecture", fmt::format("coild reads {}", fmt::join(known, ", ")));
}

void add_gguf_config(const GgufHeader& header, ModelFiles& files) {
    const GgufMetadata& metadata = header.metadata;
    const Architecture& architecture = find_gguf_architecture(metadata);
    if (metadata.has("split.count") && metadata.number("split.count") > 1) {
        metadata.refuse("split.count", "join the parts first, with `llama-gguf-split --merge`");
    }
    const auto embedding = header.tensors.find("token_embd.weight");
    if (embedding == header.tensors.end()) {
        fail("{} has no token_embd.weight, so it is not a whole model.", metadata.origin);
    }

    ConfigTranslation keys(metadata, architecture.gguf.architecture);
    keys.config = {{"model_type", architecture.model_type},
                   {"vocab_size", embedding->second.shape[0]},
                   {"tie_word_embeddings", !header.tensors.contains("output.weight")},
                   {"attention_bias", header.tensors.contains("blk.0.attn_q.bias")},
                   {"mlp_bias", header.tensors.contains("blk.0.ffn_up.bias")}};
    keys.copy_length("block_count", "num_hidden_layers", most::layers);
    keys.copy_length("context_length", "max_position_embeddings", most::context);
    keys.copy_length("feed_forward_length", "intermediate_size", most::inner);
    const auto width = keys.copy_length("embedding_length", "hidden_size", most::width);
    const auto heads = keys.copy_length("attention.head_count", "num_attention_heads", most::heads);
    if (architecture.gguf.has_llama_keys)
        translate_llama_keys(metadata, width / heads, keys);
    else
        keys.require("attention.head_count_kv", heads);
    for (const auto& [key, name] : architecture.gguf.keys) keys.copy_number(key, name);

    keys.require("attention.causal", 1);
    for (const char* harmless : {"vocab_size", "pooling_type", "rope.scaling.finetuned",
                                 "rope.scaling.original_context_length"}) {
        keys.use(harmless);
    }
    keys.refuse_the_rest();
    files["config.json"] = keys.config.dump();
}

}  // namespace coild::model
