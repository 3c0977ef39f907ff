#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "model/architectures/options.h"
#include "model/checkpoint/read_blocks.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

nlohmann::json as_json(double number) {
    if (number == std::trunc(number) && std::abs(number) < 0x1p53)
        return static_cast<std::int64_t>(number);
    return number;
}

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

    nlohmann::json number(std::string_view key) { return as_json(metadata_.number(use(key))); }
    void copy_number(std::string_view key, std::string_view name) { config[name] = number(key); }

    bool is_list(std::string_view key) {
        return has(key) && metadata_.values.at(use(key)).numbers.size() > 1;
    }

    void copy_if_on(std::string_view key, std::string_view name) {
        if (!has(key)) return;
        const std::vector<double>& numbers = metadata_.values.at(use(key)).numbers;
        if (numbers.size() > most::layers) metadata_.refuse(use(key), "the list is too long");
        if (numbers.size() > 1) {
            for (const double each : numbers) config[name].push_back(as_json(each));
        } else if (number(key) != 0) {
            copy_number(key, name);
        }
    }

    /// Refuses any value of `key` but the one that coild implements.
    void require(std::string_view key, std::int64_t value) {
        if (has(key) && metadata_.number(use(key)) != static_cast<double>(value)) {
            metadata_.refuse(use(key), fmt::format("coild implements only {} here", value));
        }
    }

    /// Refuses each of the architecture's keys that nothing has read, unless its value is 0.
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

void translate_llama_keys(const GgufForm& form, std::int64_t head_width, ConfigTranslation& keys) {
    keys.copy_number("attention.layer_norm_rms_epsilon", "rms_norm_eps");
    if (keys.is_list("attention.head_count_kv")) {
        keys.copy_if_on("attention.head_count_kv", "num_key_value_heads");
    } else {
        keys.copy_length(keys.has("attention.head_count_kv") ? "attention.head_count_kv"
                                                             : "attention.head_count",
                         "num_key_value_heads", most::heads);
    }
    keys.config["head_dim"] = head_width;
    if (keys.has("attention.key_length"))
        head_width = keys.copy_length("attention.key_length", "head_dim", most::head_width);
    keys.require("attention.value_length", head_width);

    if (form.has_partial_rotary && keys.has("rope.dimension_count")) {
        keys.config["partial_rotary_factor"] =
            keys.number("rope.dimension_count").get<double>() / static_cast<double>(head_width);
    } else {
        keys.require("rope.dimension_count", head_width);
    }
    if (keys.has("rope.freq_base")) keys.copy_number("rope.freq_base", "rope_theta");
}

std::vector<float> read_rotary_list(const GgufHeader& header, const std::string& name) {
    const auto found = header.tensors.find(name);
    if (found == header.tensors.end() || found->second.elements > most::head_width)
        fail("{}: LongRoPE needs {}, with a number for each frequency.", header.metadata.origin,
             name);
    std::vector<float> values(found->second.elements);
    read_elements(*found->second.file, found->second.begin, *found->second.format->file, 0, values);
    return values;
}

/// The config's `rope_scaling`, which is null if there is none.
nlohmann::json translate_rotary_scaling(const GgufHeader& header, ConfigTranslation& keys) {
    const std::string kind_key = keys.use("rope.scaling.type");
    std::string kind = header.metadata.has(kind_key) ? header.metadata.text(kind_key) : "linear";
    if (header.tensors.contains(std::string(longrope_tensors[0].gguf))) kind = "longrope";
    nlohmann::json scaling{{"rope_type", kind}};
    const auto copy = [&](const std::string& key, const char* name) {
        if (keys.has("rope.scaling." + key)) scaling[name] = keys.number("rope.scaling." + key);
    };
    copy("factor", "factor");
    if (kind == "none" || (kind == "linear" && scaling.value("factor", 0.0) == 0)) return nullptr;
    if (kind == "linear") return scaling;

    copy("original_context_length", "original_max_position_embeddings");
    if (kind == "yarn") {
        // The converter fills this from either of two keys that mean different things, and
        // llama.cpp ignores it.
        keys.use("rope.scaling.yarn_attn_factor");
        copy("yarn_beta_fast", "beta_fast");
        copy("yarn_beta_slow", "beta_slow");
        if (const std::string key = keys.use("rope.scaling.yarn_truncate");
            header.metadata.has(key))
            scaling["truncate"] = header.metadata.flag(key, true);
    } else if (kind == "longrope") {
        copy("attn_factor", "attention_factor");
        for (const auto& [tensor, name] : longrope_tensors)
            scaling[name] = read_rotary_list(header, std::string(tensor));
    } else {
        header.metadata.refuse(kind_key, not_implemented);
    }
    return scaling;
}

/// A file records an encoder's pooling, but not whether embeddings are normalized. llama.cpp always
/// normalizes them, so coild does too.
void translate_encoder(const GgufHeader& header, ConfigTranslation& keys, ModelFiles& files) {
    const GgufMetadata& metadata = header.metadata;
    keys.use("classifier.output_labels");
    if (header.tensors.contains("cls.output.weight") && !header.tensors.contains("cls.weight")) {
        fail(
            "{} lacks cls.weight: the converter drops the pooler of a BERT cross-encoder, which "
            "its scores need. Use the original model.",
            metadata.origin);
    }
    if (const auto types = header.tensors.find("token_types.weight"); types != header.tensors.end())
        keys.config["type_vocab_size"] = types->second.elements / types->second.shape.back();
    const std::int64_t pooling =
        keys.has("pooling_type") ? metadata.integer(keys.use("pooling_type"), 0, 4) : 0;
    constexpr const char* modes[]{nullptr, "mean", "cls", "lasttoken", nullptr};
    if (modes[pooling] == nullptr) return;
    files["modules.json"] = R"([{"type": "models.Pooling"}, {"type": "models.Normalize"}])";
    files["1_Pooling/config.json"] = nlohmann::json{{"pooling_mode", modes[pooling]}}.dump();
}

}  // namespace

const Architecture& find_gguf_architecture(const GgufMetadata& metadata) {
    std::vector<std::string_view> known;
    for (const Architecture* architecture : all_architectures()) {
        if (architecture->gguf.architecture.empty()) continue;
        if (architecture->gguf.architecture == metadata.text("general.architecture"))
            return *architecture;
        known.push_back(architecture->gguf.architecture);
    }
    metadata.refuse("general.architecture", fmt::format("coild reads {}", fmt::join(known, ", ")));
}

void add_gguf_config(const GgufHeader& header, ModelFiles& files) {
    const GgufMetadata& metadata = header.metadata;
    const Architecture& architecture = find_gguf_architecture(metadata);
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
    const auto blocks = keys.copy_length("block_count", "num_hidden_layers", most::layers);
    if (keys.has(draft_layers_key))
        keys.config["num_hidden_layers"] =
            blocks - metadata.integer(keys.use(draft_layers_key), 0, blocks - 1);
    keys.copy_length("context_length", "max_position_embeddings", most::context);
    if (keys.is_list("feed_forward_length"))
        keys.copy_if_on("feed_forward_length", "intermediate_size");
    else if (keys.has("feed_forward_length") || !keys.has("expert_feed_forward_length"))
        keys.copy_length("feed_forward_length", "intermediate_size", most::inner);
    const auto width = keys.copy_length("embedding_length", "hidden_size", most::width);
    const auto heads = keys.copy_length("attention.head_count", "num_attention_heads", most::heads);
    const GgufForm& form = architecture.gguf;
    if (form.has_llama_keys) {
        translate_llama_keys(form, width / heads, keys);
        nlohmann::json scaling = translate_rotary_scaling(header, keys);
        if (!scaling.is_null()) keys.config["rope_scaling"] = std::move(scaling);
    } else {
        keys.require("attention.head_count_kv", heads);
    }
    for (const auto& [key, name] : form.keys) keys.copy_number(key, name);
    for (const auto& [key, name] : form.optional_keys) keys.copy_if_on(key, name);
    if (form.complete_config != nullptr)
        form.complete_config(
            keys.config, [&](const std::string& name) { return header.tensors.contains(name); });
    if (form.is_encoder) translate_encoder(header, keys, files);

    keys.require("attention.causal", form.is_encoder ? 0 : 1);
    for (const char* harmless : {"vocab_size", "pooling_type", "rope.scaling.finetuned",
                                 "rope.scaling.original_context_length"}) {
        keys.use(harmless);
    }
    keys.refuse_the_rest();
    files["config.json"] = keys.config.dump();
}

}  // namespace coild::model
