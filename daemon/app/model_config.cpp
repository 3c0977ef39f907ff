// The half of the config that is about models.
#include <algorithm>
#include <climits>

#include <fmt/format.h>

#include "daemon/app/config.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/quant/format.h"
#include "pipe/device/discovery.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_models = 256, max_adapters = 256, max_aliases = 64, max_name_bytes = 256;

Type<std::vector<std::string>> path_list(std::size_t max_paths) {
    auto list = types::texts(max_paths, PATH_MAX - 1);
    list.read = [read = list.read, max_paths](const Json& value) {
        types::for_each_item(value, max_paths, types::path().read);
        return read(value);
    };
    return list;
}

Type<std::string> text_or_index() {
    return {"a string or an index", Notation::text,
            [](const Json& value) {
                return value.is_number_unsigned() ? value.dump() : types::text().read(value);
            },
            R"({"type":["string","integer"],"minimum":0})"};
}

Type<std::vector<double>> share_list() {
    return {fmt::format("up to {} numbers from 0 to 999999, with commas", pipe::max_devices),
            Notation::text,
            [](const Json& value) {
                const Json list =
                    Json::parse("[" + types::text().read(value) + "]", nullptr, false);
                if (!list.is_array() || list.size() > pipe::max_devices) reject(value);
                std::vector<double> shares;
                for (const Json& item : list) {
                    if (!item.is_number() || item < 0 || item >= 1e6) reject(value);
                    shares.push_back(item.get<double>());
                }
                return shares;
            },
            R"({"type":"string"})"};
}

Type<std::map<std::string, std::string>> adapter_list() {
    return {fmt::format("up to {} of NAME=PATH with different names", max_adapters),
            Notation::texts,
            [](const Json& value) {
                std::map<std::string, std::string> adapters;
                types::for_each_item(value, max_adapters, [&](const Json& item) {
                    const std::string text = types::path().read(item);
                    const std::size_t sign = text.find('=');
                    if (sign == 0 || sign > max_name_bytes || sign + 1 == text.size() ||
                        !adapters.emplace(text.substr(0, sign), text.substr(sign + 1)).second)
                        reject(item);
                });
                return adapters;
            },
            types::list_schema(R"({"type":"string","pattern":"^[^=]+=.+$"})", max_adapters)};
}

Fields loading_fields(ModelSettings& settings) {
    using namespace types;
    pipe::EngineOptions& engine = settings.engine;
    return {
        field("revision", settings.revision, text(), "A hub model's branch, tag or commit"),
        field("updates", settings.updates, path_list(64),
              "Apply these checkpoints, tensors or adapters while loading, in order"),
        field(
            "device", engine.device, text_or_index(),
            "An index from `coild devices`, cpu, gpu, or part of a name; or several, with commas"),
        field("device_split", engine.device_split, share_list(),
              "Each device's share of the layers, such as 3,1; by default, as their memory allows"),
        field("weights", engine.weights, one_of(model::weight_format_names()),
              "The weights' format; by default, as published"),
        field("kv_type", engine.kv_type, one_of({"f32", "f16", "q8"}),
              "The KV cache's type: f32, f16 or q8"),
        field("storage", engine.storage, one_of({"shared", "private", "managed"}),
              "Force shared, private or managed device memory"),
        field("kernels", engine.kernels, one_of({"cpu", "gpu"}),
              "Force the kernels' shape: cpu or gpu"),
        field("context", engine.context, integer(0),
              "The most tokens in a sequence; 0 is the model's own limit"),
        field("depth", engine.depth, integer(1, 64), "Cycles queued on the device"),
        field("max_tasks", engine.max_tasks, integer(1, 1024), "Tasks that run at once"),
        field("max_rows", engine.max_rows, integer(0, 8192),
              "Rows in one cycle; 0 is 256 on a CPU and 512 on a GPU, or half while a task is "
              "decoding"),
        field("speculation", engine.speculation, integer(0, 8192),
              "Draft tokens may fill a cycle up to this many rows; 0 is off"),
        field("kv_memory", engine.kv_memory_bytes, size(0),
              "The KV cache's size, such as 512M; 0 leaves it to the engine"),
        field("cycle_timeout_ms", engine.cycle_timeout, integer(1),
              "How long a cycle may take before the device counts as lost"),
        field("scrub_interval_ms", engine.scrub_interval, integer(0),
              "How often the weights on the device are checked; 0 is never"),
    };
}

Fields serving_fields(ModelSettings& settings) {
    using namespace types;
    return Fields{field("chat_template", settings.chat_template, path(),
                        "A Jinja file to use in place of the model's chat template"),
                  field("draft", settings.draft, path(),
                        "A small model of the same family that proposes tokens"),
                  field("draft_weights", settings.engine.draft_weights,
                        one_of(model::weight_format_names()),
                        "The draft model's format; by default q8, unless it comes quantised"),
                  field("adapter", settings.adapters, adapter_list(),
                        "NAME=PATH serves a LoRA adapter as the model NAME")} +
           audit_keys(settings.audit);
}

Fields offering_fields(ModelSettings& settings) {
    using namespace types;
    return {
        field("served_name", settings.served_name, text(), "The model's name as clients see it"),
        field("aliases", settings.aliases, texts(max_aliases, max_name_bytes),
              "Other names for the model"),
        field("preload", settings.preload, boolean(),
              "Load the model at the start; by default, only the last --model is"),
        field("idle_unload_ms", settings.idle_unload, integer(0),
              "Unload a model that is unused for so long; 0 is never")};
}

Fields entry_fields(ModelSettings& settings) {
    return Fields{required(field("model", settings.model, types::path(), "What to load"))} +
           loading_fields(settings) + serving_fields(settings) + offering_fields(settings);
}

/// An item of `models` as an object. It is read again later, over the settings that all share.
Json checked_entry(const Json& item, const std::string& name) {
    Json entry = item.is_string() ? Json{{"model", item}} : item;
    if (!entry.is_object()) reject(item);
    if (!name.empty()) {
        entry.emplace("model", name);
        entry.emplace("served_name", name);
    }
    try {
        ModelSettings scratch;
        read_fields(entry_fields(scratch), entry);
    } catch (const FieldError& error) {
        const std::string which = name.empty() ? describe(member_of(entry, "model")) : quote(name);
        throw FieldError(fmt::format("In \"models\", for {}: {}", which, error.what()), "models",
                         false);
    }
    return entry;
}

Type<std::vector<Json>> model_table() {
    ModelSettings scratch;
    Json properties;
    for (const Field& key : entry_fields(scratch))
        properties[std::string(key.name)] = {{"$ref", fmt::format("#/properties/{}", key.name)}};
    const Json entry{{"type", {"string", "object"}},
                     {"properties", properties},
                     {"additionalProperties", false}};
    const Json schema{{"type", {"object", "array"}},
                      {"items", entry},
                      {"additionalProperties", {{"$ref", "#/properties/models/anyOf/0/items"}}}};
    return {fmt::format("up to {} models' settings, in an object by their names or in a list",
                        max_models),
            Notation::json,
            [](const Json& value) {
                if (!value.is_structured() || value.size() > max_models) reject(value);
                std::vector<Json> entries;
                for (const auto& [name, item] : value.items())
                    entries.push_back(checked_entry(item, value.is_object() ? name : ""));
                return entries;
            },
            schema.dump()};
}

Field model_list_field(Config& config) {
    Type<std::vector<std::string>> list = path_list(max_models);
    list.notation = Notation::repeated;
    list.expects = fmt::format("a path, or a list of up to {}", max_models);
    Field result =
        field("model", config.earlier_models, list,
              "A hub name such as openai-community/gpt2, a folder, a GGUF file or a pack");
    result.assign = [&config, read = list.read](const Json& value) {
        const bool is_blank = value == Json("") || value == Json::array({""});
        config.earlier_models = is_blank ? std::vector<std::string>() : read(value);
        config.model = config.earlier_models.empty() ? "" : config.earlier_models.back();
        std::erase(config.earlier_models, config.model);
    };
    return result;
}

}  // namespace

Fields engine_fields(Config& config) {
    using namespace types;
    return Fields{model_list_field(config)} + loading_fields(config) +
           Fields{field("threads", config.engine.threads, integer(0, 4096),
                        "Threads of a CPU device; 0 is one for each core that it may use"),
                  field("cache_folder", config.engine.cache_folder, path(),
                        "Where compiled kernels, tuning results and the disk cache are kept")};
}

Fields instance_fields(Config& config) {
    return serving_fields(config) +
           Fields{field("disk_cache", config.engine.disk_cache_bytes, types::size(0),
                        "Keep this much of prompts' state on the disk, such as 10G; 0 is off")};
}

Fields registry_fields(Config& config) {
    using namespace types;
    return offering_fields(config) +
           Fields{field("models", config.models, model_table(),
                        "More models, each with settings of its own"),
                  field("serve_pulled", config.serve_pulled, boolean(),
                        "Also offer the models that `coild pull` has fetched; true by default"),
                  field("max_loaded_models", config.capacity.models, integer(0),
                        "Models loaded at once; 0 is as many as fit"),
                  field("model_memory", config.capacity.bytes, size(0),
                        "What the loaded models may take of a device; 0 is nine tenths")};
}

std::vector<ModelSettings> configured_models(const Config& config) {
    const auto with_entry = [](ModelSettings settings, const Json& entry) {
        read_fields(entry_fields(settings), entry);
        return settings;
    };
    // `--model` may name an item of `models`, whose settings then override the top-level ones.
    std::optional<Json> default_entry;
    std::vector<ModelSettings> models;
    for (const Json& entry : config.models) {
        ModelSettings settings = with_entry(config.shared(), entry);
        const bool is_default = config.model.empty() ? &entry == &config.models.back()
                                                     : settings.name() == config.model;
        if (is_default)
            default_entry = entry;
        else
            models.push_back(std::move(settings));
    }
    for (const std::string& name : config.earlier_models) {
        if (std::ranges::count(models, name, &ModelSettings::name) != 0) continue;
        models.push_back(config.shared());
        models.back().model = name;
    }
    if (config.model.empty() && !default_entry) return models;
    const ModelSettings& own = config;
    models.push_back(default_entry ? with_entry(own, *default_entry) : own);
    if (!models.back().preload) models.back().preload = !config.model.empty();
    return models;
}

}  // namespace coild::daemon
