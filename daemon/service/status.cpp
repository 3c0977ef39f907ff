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

}  // namespace

Json status_json(const Service& service, const ServedModel& model) {
    const pipe::EngineInfo& engine = model.engine();
    const pipe::Pipeline& pipeline = model.pipeline();
    const pipe::PipelineStats stats = pipeline.stats();
    Json status;
    status["version"] = COILD_VERSION;
    status["model"] = model.name();
    status["architecture"] = model.model().architecture;
    status["vocabulary"] = model.tokenizer().size();
    status["chat"] = model.chat().available();
    status["auditing"] = pipeline.audit_stats().has_value();
    status["weights_version"] = pipeline.version().weights_version;
    status["fingerprint"] = pipeline.version().fingerprint;
    status["context"] = engine.context;
    status["weight_bytes"] = engine.weight_bytes;
    status["device"] = engine.options.device;
    status["threads"] = engine.options.threads;
    status["weights"] = engine.options.weights;
    status["kv_type"] = engine.options.kv_type;
    status["storage"] = engine.options.storage;
    status["kernels"] = engine.options.kernels;
    status["depth"] = engine.options.depth;
    status["uptime_seconds"] = service.uptime().count();
    status["draining"] = service.draining();
    status["connections"] = service.clients();
    status["cycles_queued"] = stats.cycles_queued;
    status["weight_versions"] = stats.weight_versions;
    status["tasks"] = {{"running", stats.tasks_running}, {"waiting", stats.tasks_waiting}};
    status["cache"] = cache_json(stats);
    status["totals"] = totals_json(stats);
    status["limits"] = limits_json(service.limits(), engine.options);
    return status;
}

}  // namespace coild::daemon
