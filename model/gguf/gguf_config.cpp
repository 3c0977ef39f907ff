#include <set>

#include "model/architectures/architecture.h"
#include "model/architectures/options.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"
#include "model/io/json_text.h"

namespace coild::model {
namespace {

/// Copies an architecture's keys into a config, and remembers which of them it has seen.
class ConfigTranslation {
public:
    ConfigTranslation(const GgufMetadata& metadata, const std::string& architecture)
        : metadata_(metadata), prefix_(architecture + ".") {}

    bool has(const char* key) { return metadata_.has(use(key)); }

    std::string use(const char* key) { return *used_.insert(prefix_ + key).first; }

    std::int64_t copy_length(const char* key, const char* name, std::uint32_t max) {
        const std::int64_t length = metadata_.integer(use(key), 1, max);
        config.add(name, length);
        return length;
    }

    void copy_number(const char* key, const char* name) {
        config.add(name, metadata_.number(use(key)));
    }

    /// Refuses any value of `key` but the one that coild implements.
    void require(const char* key, std::int64_t value) {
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

    JsonObjectText config;

private:
    const GgufMetadata& metadata_;
    std::string prefix_;
    std::set<std::string> used_;
};

void translate_llama_family(const GgufHeader& header, std::int64_t usual_head_width,
                            ConfigTranslation& keys) {
    keys.copy_length("feed_forward_length", "intermediate_size", max_shape.inner);
    keys.copy_number("attention.layer_norm_rms_epsilon", "rms_norm_eps");
    keys.copy_length(
        keys.has("attention.head_count_kv") ? "attention.head_count_kv" : "attention.head_count",
        "num_key_value_heads", max_shape.kv_heads);
    std::int64_t head_width = usual_head_width;
    if (keys.has("attention.key_length")) {
        head_width = keys.copy_length("attention.key_length", "head_dim", max_shape.head_width);
    } else {
        keys.config.add("head_dim", head_width);
    }
    keys.require("attention.value_length", head_width);
    keys.require("rope.dimension_count", head_width);
    if (keys.has("rope.freq_base")) keys.copy_number("rope.freq_base", "rope_theta");

    const std::string kind_key = keys.use("rope.scaling.type");
    const std::string kind =
        header.metadata.has(kind_key) ? header.metadata.text(kind_key) : "linear";
    if (kind != "linear" && kind != "none") header.metadata.refuse(kind_key, not_implemented);
    if (keys.has("rope.scaling.factor") && kind == "linear") {
        const double factor = header.metadata.number(keys.use("rope.scaling.factor"));
        keys.config.add_json(
            "rope_scaling",
            fmt::format(R"({{"rope_type": "linear", "factor": {}}})", factor == 0 ? 1 : factor));
    }
    keys.config.add_flag("attention_bias", header.tensors.contains("blk.0.attn_q.bias"));
    keys.config.add_flag("mlp_bias", header.tensors.contains("blk.0.ffn_up.bias"));
}

}  // namespace

void add_gguf_config(const GgufHeader& header, ModelFiles& files) {
    const GgufMetadata& metadata = header.metadata;
    const std::string& architecture = metadata.text("general.architecture");
    if (!std::set<std::string>{"gpt2", "llama", "qwen2", "qwen3"}.contains(architecture)) {
        metadata.refuse("general.architecture", "coild reads gpt2, llama, qwen2 and qwen3");
    }
    if (metadata.has("split.count") && metadata.number("split.count") > 1) {
        metadata.refuse("split.count", "join the parts first, with `llama-gguf-split --merge`");
    }
    const auto embedding = header.tensors.find("token_embd.weight");
    if (embedding == header.tensors.end()) {
        fail("{} has no token_embd.weight, so it is not a whole model.", metadata.origin);
    }

    ConfigTranslation keys(metadata, architecture);
    keys.config.add_text("model_type", architecture);
    keys.config.add("vocab_size", embedding->second.shape[0]);
    keys.config.add_flag("tie_word_embeddings", !header.tensors.contains("output.weight"));
    keys.copy_length("block_count", "num_hidden_layers", max_shape.layers);
    keys.copy_length("context_length", "max_position_embeddings", max_shape.context);
    const auto width = keys.copy_length("embedding_length", "hidden_size", max_shape.width);
    const auto heads =
        keys.copy_length("attention.head_count", "num_attention_heads", max_shape.heads);
    if (architecture == "gpt2") {
        keys.copy_length("feed_forward_length", "n_inner", max_shape.inner);
        keys.copy_number("attention.layer_norm_epsilon", "layer_norm_epsilon");
        keys.require("attention.head_count_kv", heads);
    } else {
        translate_llama_family(header, width / heads, keys);
    }
    keys.require("attention.causal", 1);
    for (const char* harmless : {"vocab_size", "pooling_type", "rope.scaling.finetuned",
                                 "rope.scaling.original_context_length"}) {
        keys.use(harmless);
    }
    keys.refuse_the_rest();
    files["config.json"] = keys.config.finish();
}

}  // namespace coild::model
