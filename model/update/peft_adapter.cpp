#include "model/update/adapter_files.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "model/architectures/options.h"
#include "model/io/error.h"
#include "model/io/file.h"
#include "model/io/json_file.h"
#include "model/tokenizer/pattern.h"

namespace coild::model {
namespace {

constexpr std::size_t max_overrides = 4096;
constexpr std::string_view peft_prefix = "base_model.model.";
constexpr std::string_view a_suffix = ".lora_A.weight", b_suffix = ".lora_B.weight";

/// A number that some modules have in place of the adapter's own. The first match counts.
struct Override {
    Pattern modules;
    double value;
};

struct AdapterConfig {
    double rank = 0;
    double alpha = 0;
    bool rank_stabilised = false;
    std::vector<Override> ranks;
    std::vector<Override> alphas;
};

// PEFT gains options with every release, so those that are harmless are listed, and any other must
// be off. The tensors say which modules were targeted. PEFT itself corrects fan_in_fan_out to suit
// each module, so the matrix's orientation decides.
void refuse_unknown_adapter_options(JsonValue config) {
    const std::set<std::string_view> understood{"alpha_pattern",
                                                "auto_mapping",
                                                "base_model_name_or_path",
                                                "bias",
                                                "eva_config",
                                                "exclude_modules",
                                                "fan_in_fan_out",
                                                "inference_mode",
                                                "init_lora_weights",
                                                "layers_pattern",
                                                "layers_to_transform",
                                                "lora_alpha",
                                                "lora_dropout",
                                                "megatron_core",
                                                "peft_type",
                                                "peft_version",
                                                "qalora_group_size",
                                                "r",
                                                "rank_pattern",
                                                "revision",
                                                "runtime_config",
                                                "target_modules",
                                                "task_type",
                                                "use_rslora"};
    config["peft_type"].text();
    require_one_of(config["peft_type"], {"LORA"});
    require_one_of(config["bias"], {"none"});
    // Other initialisations, such as PiSSA, change the base weights too.
    if (const JsonValue start = config["init_lora_weights"]; start.is_text()) {
        require_one_of(start, {"gaussian", "eva", "orthogonal"});
    }
    for (const auto& [key, value] : config.members()) {
        if (!understood.contains(key) && !value.is_off()) value.refuse(not_implemented);
    }
}

AdapterConfig read_adapter_config(const std::filesystem::path& path) {
    const auto rank = [](JsonValue value) {
        return static_cast<double>(value.integer(1, max_adapter_rank));
    };
    const auto alpha = [](JsonValue value) { return value.number(-1e9, 1e9); };
    AdapterConfig config;
    const auto modules = [&](std::string_view key) {
        if (config.ranks.size() + config.alphas.size() == max_overrides) {
            fail("{} has more than {} patterns.", path.string(), with_commas(max_overrides));
        }
        return Pattern(fmt::format(R"(^(.*\.)?({})$)", key));
    };
    // Unlike a tree, streams keep the order of the keys.
    const std::array streams{
        JsonStream{{"rank_pattern"},
                   [&](std::string_view key, JsonValue value) {
                       config.ranks.push_back({modules(key), rank(value)});
                   }},
        JsonStream{{"alpha_pattern"}, [&](std::string_view key, JsonValue value) {
                       config.alphas.push_back({modules(key), alpha(value)});
                   }}};
    const JsonFile file(read_text_file(path, JsonLimits().max_bytes), path.string(), {}, streams);
    refuse_unknown_adapter_options(file.root());
    config.rank = file["r"] ? rank(file["r"]) : 8;
    config.alpha = file["lora_alpha"] ? alpha(file["lora_alpha"]) : 8;
    config.rank_stabilised = file["use_rslora"].flag(false);
    return config;
}

double value_for(std::string_view module, const std::vector<Override>& overrides, double usual) {
    for (const Override& candidate : overrides) {
        if (candidate.modules.found_in(module)) return candidate.value;
    }
    return usual;
}

}  // namespace

Adapter read_peft_adapter(const std::filesystem::path& folder, const Parameters& parameters) {
    const AdapterConfig config = read_adapter_config(folder / adapter_config_file);
    const std::string origin = folder / adapter_weights_file;
    if (!exists(folder / adapter_weights_file)) {
        fail("{} has no {}. Save the adapter as safetensors.", folder.string(),
             adapter_weights_file);
    }
    const auto [file, names] = open_safetensors(origin);
    std::set<std::string> stems;
    for (const std::string& name : names) {
        // PEFT saves the frozen weights of an adapted head too, in case the vocabulary has grown.
        if (name.ends_with("lm_head.base_layer.weight")) continue;
        if (!name.ends_with(a_suffix) && !name.ends_with(b_suffix)) {
            fail("{} has {}; coild takes only the lora_A and lora_B weights of linear layers.",
                 origin, printable(name));
        }
        stems.insert(name.substr(0, name.size() - a_suffix.size()));
    }

    Adapter adapter;
    for (const std::string& stem : stems) {
        const std::string module =
            stem.substr(stem.starts_with(peft_prefix) ? peft_prefix.size() : 0);
        const double rank = value_for(module, config.ranks, config.rank);
        const double alpha = value_for(module, config.alphas, config.alpha);
        const double scale = alpha / (config.rank_stabilised ? std::sqrt(rank) : rank);
        add_lora_pair({origin,
                       module,
                       static_cast<std::size_t>(rank),
                       static_cast<float>(scale),
                       {file, stem + std::string(a_suffix)},
                       {file, stem + std::string(b_suffix)}},
                      parameters, adapter);
    }
    return adapter;
}

}  // namespace coild::model
