#include "daemon/service/status.h"

#include "daemon/service/service.h"

namespace coild::daemon {
namespace {

void write_engine(JsonWriter& json, const pipe::EngineInfo& engine) {
    const pipe::EngineOptions& options = engine.options;
    json.member("context", engine.context).member("weight_bytes", engine.weight_bytes);
    json.member("device", options.device).member("threads", options.threads);
    json.member("weights", options.weights).member("kv_type", options.kv_type);
    json.member("storage", options.storage).member("kernels", options.kernels);
    json.member("depth", options.depth);
}

void write_stats(JsonWriter& json, const pipe::PipelineStats& stats) {
    json.member("cycles_queued", stats.cycles_queued)
        .member("weight_versions", stats.weight_versions);
    json.key("tasks").open('{');
    json.member("running", stats.tasks_running).member("waiting", stats.tasks_waiting).close('}');
    json.key("cache").open('{').member("block_tokens", int{kernels::kv_block_tokens});
    json.member("blocks", stats.kv_blocks).member("blocks_used", stats.kv_blocks_used);
    json.member("blocks_cached", stats.kv_blocks_cached).close('}');
    json.key("totals").open('{').member("cycles", stats.cycles).member("rows", stats.rows);
    json.member("prompt_tokens", stats.prompt_tokens).member("cached_tokens", stats.cached_tokens);
    json.member("generated_tokens", stats.generated_tokens).member("set_aside", stats.preemptions);
    json.member("guesses", stats.drafts).member("kept_guesses", stats.accepted_drafts);
    json.member("device_faults", stats.device_faults).member("busy_seconds", stats.busy_seconds);
    json.member("scrubs", stats.scrubs).member("restored_tensors", stats.restored_tensors);
    json.member("idle_seconds", stats.idle_seconds).close('}');
}

void write_limits(JsonWriter& json, Limits limits, const pipe::EngineOptions& options) {
    json.key("limits").open('{');
    json.member("max_tasks", options.max_tasks).member("max_rows", options.max_rows);
    json.member("kv_memory", options.kv_memory_bytes).member("speculation", options.speculation);
    json.member("cycle_timeout_ms", options.cycle_timeout.count());
    for (const Field& limit : fields_of(limits)) json.key(limit.name).raw(limit.number);
    json.close('}');
}

}  // namespace

void write_status(JsonWriter& json, const Service& service) {
    json.member("version", COILD_VERSION).member("model", service.name());
    json.member("architecture", service.model().architecture);
    json.member("vocabulary", service.model().tokenizer.size());
    json.member("chat", service.chat().available()).member("auditing", service.auditing());
    json.member("weights_version", service.version().weights_version);
    json.member("fingerprint", service.version().fingerprint);
    write_engine(json, service.engine());
    json.member("uptime_seconds", service.uptime().count());
    json.member("draining", service.draining());
    json.member("connections", service.clients());
    write_stats(json, service.stats());
    write_limits(json, service.limits(), service.engine().options);
}

}  // namespace coild::daemon
