#include "daemon/service/status.h"

#include <nlohmann/json.hpp>

#include "daemon/service/service.h"

namespace coild::daemon {
namespace {

Json cache_json(const pipe::PipelineStats& stats) {
    Json cache;
    cache["block_tokens"] = int{kernels::kv_block_tokens};
    cache["blocks"] = stats.kv_blocks;
    cache["blocks_used"] = stats.kv_blocks_used;
    cache["blocks_cached"] = stats.kv_blocks_cached;
    if (stats.window_blocks == 0) return cache;
    cache["window_blocks"] = stats.window_blocks;
    cache["window_blocks_used"] = stats.window_blocks_used;
    return cache;
}

Json totals_json(const pipe::PipelineStats& stats) {
    Json totals;
    totals["cycles"] = stats.cycles;
    totals["rows"] = stats.rows;
    totals["prompt_tokens"] = stats.prompt_tokens;
    totals["cached_tokens"] = stats.cached_tokens;
    totals["disk_tokens"] = stats.disk_tokens;
    totals["generated_tokens"] = stats.generated_tokens;
    // These three names are in the released protocol.
    totals["set_aside"] = stats.preemptions;
    totals["guesses"] = stats.drafts;
    totals["kept_guesses"] = stats.accepted_drafts;
    totals["device_faults"] = stats.device_faults;
    totals["busy_seconds"] = stats.busy_seconds;
    totals["scrubs"] = stats.scrubs;
    totals["restored_tensors"] = stats.restored_tensors;
    totals["idle_seconds"] = stats.idle_seconds;
    return totals;
}

Json limits_json(Limits limits, const pipe::EngineOptions& options) {
    Json json;
    json["max_tasks"] = options.max_tasks;
    json["max_rows"] = options.max_rows;
    json["kv_memory"] = options.kv_memory_bytes;
    json["speculation"] = options.speculation;
    json["cycle_timeout_ms"] = options.cycle_timeout.count();
    for (const Field& limit : fields_of(limits))
        json[std::string(limit.name)] = limit.initial_value.value();
    return json;
}

/// What the model's own files say, for a client that has defaults of its own for the rest.
Json sampling_json(const model::GenerationConfig& generation) {
    Json json = Json::object();
    if (generation.temperature) json["temperature"] = *generation.temperature;
    if (generation.top_k) json["top_k"] = *generation.top_k;
    if (generation.top_p) json["top_p"] = *generation.top_p;
    if (generation.min_p) json["min_p"] = *generation.min_p;
    return json;
}

Json models_json(const ModelCatalog& catalog) {
    Json list = Json::array();
    for (const auto& [entry, name, adapter] : catalog.all()) {
        Json& json = list.emplace_back();
        json["model"] = name;
        json["state"] = entry->state();
        if (adapter != 0) {
            json["adapter_of"] = entry->name;
            continue;
        }
        json["aliases"] = entry->settings.aliases;
        json["requests"] = entry->users;
        json["loads"] = entry->loads;
        if (entry->loaded) json["bytes"] = entry->bytes();
        if (!entry->problem.empty()) json["problem"] = entry->problem;
    }
    return list;
}

void add_loaded_model(Json& status, const NamedModel& named, const Limits& limits) {
    const ServedModel& model = *named.entry->loaded;
    const pipe::EngineInfo& engine = model.engine();
    const pipe::Pipeline& pipeline = model.pipeline();
    const pipe::PipelineStats stats = pipeline.stats();
    const pipe::VersionInfo version = pipeline.version(named.adapter);
    status["architecture"] = model.model().architecture;
    status["vocabulary"] = model.tokenizer().size();
    status["chat"] = model.chat().available();
    status["sampling"] = sampling_json(model.model().generation);
    if (const std::string& draft = named.entry->settings.draft; !draft.empty())
        status["draft"] = draft;
    status["auditing"] = pipeline.audit_stats().has_value();
    status["weights_version"] = version.weights_version;
    status["fingerprint"] = version.fingerprint;
    status["context"] = engine.context;
    status["weight_bytes"] = engine.weight_bytes;
    status["device"] = engine.options.device;
    status["threads"] = engine.options.threads;
    status["weights"] = engine.options.weights;
    status["kv_type"] = engine.options.kv_type;
    status["storage"] = engine.options.storage;
    status["kernels"] = engine.options.kernels;
    status["depth"] = engine.options.depth;
    status["cycles_queued"] = stats.cycles_queued;
    status["weight_versions"] = stats.weight_versions;
    status["tasks"] = {{"running", stats.tasks_running}, {"waiting", stats.tasks_waiting}};
    status["cache"] = cache_json(stats);
    status["totals"] = totals_json(stats);
    status["limits"] = limits_json(limits, engine.options);
}

}  // namespace

Json status_json(const Service& service, std::string_view model_name) {
    ModelCatalog& catalog = service.models().catalog();
    catalog.refresh();
    const NamedModel named = catalog.find(model_name);
    Json status = reserved_object();
    status["version"] = COILD_VERSION;
    status["model"] = named.name;
    status["state"] = named.entry->state();
    if (named.entry->loaded) add_loaded_model(status, named, service.limits());
    status["uptime_seconds"] = service.uptime().count();
    status["draining"] = service.draining();
    status["connections"] = service.clients();
    status["models"] = models_json(catalog);
    return status;
}

}  // namespace coild::daemon
