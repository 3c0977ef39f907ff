#include "daemon/service/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "daemon/service/model_catalog.h"

namespace coild::daemon {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::MetricType;
using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

/// The buckets reach from the time of one token on a GPU to that of a long answer on a CPU.
Histogram::BucketBoundaries time_buckets() {
    return {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
            0.5,    1,     2.5,    5,     10,   25,    50,   100, 250};
}

/// Figures that are counted elsewhere, and only read at a scrape.
struct Readings {
    std::vector<prometheus::MetricFamily> families;
    MetricLabels common_labels;  ///< Every reading that is added gets these.

    prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type) {
        auto family = std::ranges::find(families, name, &prometheus::MetricFamily::name);
        if (family == families.end()) family = families.insert(family, {name, help, type});
        prometheus::ClientMetric& metric = family->metric.emplace_back();
        metric.label = common_labels;
        return metric;
    }

    void gauge(const std::string& name, const char* help, auto value,
               const MetricLabels& labels = {}) {
        prometheus::ClientMetric& metric = add(name, help, MetricType::Gauge);
        metric.gauge.value = static_cast<double>(value);
        metric.label.insert(metric.label.end(), labels.begin(), labels.end());
    }

    void counter(const std::string& name, const char* help, auto value) {
        add(name, help, MetricType::Counter).counter.value = static_cast<double>(value);
    }
};

void read_daemon(Readings& out, const DaemonGauges& daemon, const ModelCatalog& models) {
    for (const auto& entry : models.entries()) {
        const std::shared_ptr<ServedModel>& model = entry->loaded;
        out.gauge("coild_model_loaded", "1 while the model is loaded.", model != nullptr,
                  {{"model", entry->name}});
        if (!model) continue;
        const pipe::VersionInfo version = model->pipeline().version();
        out.gauge("coild_info", "What is being served.", 1,
                  {{"version", COILD_VERSION},
                   {"model", model->name()},
                   {"device", model->engine().options.device},
                   {"weights", model->engine().options.weights},
                   {"weights_version", version.weights_version},
                   {"fingerprint", version.fingerprint}});
    }
    out.gauge("coild_uptime_seconds", "Time since the model was ready.", daemon.uptime.count());
    out.gauge("coild_draining", "1 while the daemon is stopping.", daemon.draining);
    out.gauge("coild_connections", "Open connections.", daemon.connections);
    out.gauge("coild_queue_places", "Tasks that may wait.", daemon.max_queue);
}

void read_model(Readings& out, const ServedModel& model) {
    const pipe::PipelineStats stats = model.pipeline().stats();
    out.gauge("coild_task_slots", "Tasks that may run at once.", model.engine().options.max_tasks);
    out.gauge("coild_tasks_running", "Tasks that hold a slot.", stats.tasks_running);
    out.gauge("coild_tasks_waiting", "Tasks in the queue.", stats.tasks_waiting);
    out.counter("coild_tasks_set_aside_total", "Tasks that were preempted, to be recomputed.",
                stats.preemptions);
    out.counter("coild_prompt_tokens_total", "Tokens of prompts.", stats.prompt_tokens);
    out.counter("coild_cached_tokens_total", "Tokens of prompts that hit the prefix cache.",
                stats.cached_tokens);
    out.counter("coild_disk_tokens_total", "Tokens of prompts that were read from the disk cache.",
                stats.disk_tokens);
    out.counter("coild_generated_tokens_total", "Tokens generated.", stats.generated_tokens);
    out.counter("coild_guesses_total", "Draft tokens that got a row.", stats.drafts);
    out.counter("coild_kept_guesses_total", "Draft tokens that were accepted.",
                stats.accepted_drafts);

    const char* blocks = "Blocks of the KV cache: used by tasks, cached as prefixes, or free.";
    const std::uint64_t free = stats.kv_blocks - stats.kv_blocks_used - stats.kv_blocks_cached;
    out.gauge("coild_kv_blocks", blocks, stats.kv_blocks_used, {{"state", "used"}});
    out.gauge("coild_kv_blocks", blocks, stats.kv_blocks_cached, {{"state", "cached"}});
    out.gauge("coild_kv_blocks", blocks, free, {{"state", "free"}});
    out.gauge("coild_kv_usage_ratio", "The share of the KV cache's blocks that tasks use.",
              static_cast<double>(stats.kv_blocks_used) /
                  static_cast<double>(std::max<std::uint64_t>(stats.kv_blocks, 1)));

    out.gauge("coild_cycles_queued", "Cycles in the pipeline.", stats.cycles_queued);
    auto& rows = out.add("coild_cycle_rows", "Rows in each cycle.", MetricType::Summary).summary;
    rows.sample_count = stats.cycles;
    rows.sample_sum = static_cast<double>(stats.rows);
    out.counter("coild_device_busy_seconds_total", "The device's time in cycles.",
                stats.busy_seconds);
    out.counter("coild_device_idle_seconds_total",
                "The device's time between cycles while there was work.", stats.idle_seconds);
    const double seconds = stats.busy_seconds + stats.idle_seconds;
    out.gauge("coild_device_idle_ratio", "The idle share of those two times, since the start.",
              seconds > 0 ? stats.idle_seconds / seconds : 0);
    out.counter("coild_device_faults_total", "Cycles that failed.", stats.device_faults);

    out.gauge("coild_weight_versions", "The current version of the weights, and older ones in use.",
              stats.weight_versions);
    out.counter("coild_scrubs_total", "Checks of the weights on the device.", stats.scrubs);
    out.counter("coild_restored_tensors_total", "Damaged tensors that a scrub restored.",
                stats.restored_tensors);
}

}  // namespace

struct Metrics::Series {
    Family<Counter>& counters(const char* name, const char* help) {
        return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
    }

    Family<Histogram>& histograms(const char* name, const char* help) {
        return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
    }

    prometheus::Registry registry;
    Family<Counter>& requests = counters("coild_requests_total", "Requests that have ended.");
    Family<Counter>& errors = counters("coild_errors_total", "Errors given to clients, by code.");
    Family<Histogram>& durations =
        histograms("coild_request_duration_seconds", "From a request's arrival to its end.");
    Family<Histogram>& first_tokens =
        histograms("coild_first_token_seconds", "From a request's arrival to its first token.");
    Family<Histogram>& token_gaps =
        histograms("coild_token_gap_seconds", "From one token of a task to its next.");
};

Metrics::Metrics(const ModelCatalog& models)
    : models_(models), series_(std::make_unique<Series>()) {
    // rate() misses the first step of a series that did not start at zero.
    for (const ErrorCode code : error_codes)
        series_->errors.Add({{"code", std::string(code.name)}});
    for (const NamedModel& model : models.all()) {
        series_->first_tokens.Add(labels_for(model.name), time_buckets());
        series_->token_gaps.Add(labels_for(model.name), time_buckets());
    }
}

Metrics::~Metrics() = default;

/// A daemon that offers only one name has no use for the label.
prometheus::Labels Metrics::labels_for(std::string_view model) const {
    const auto& entries = models_.entries();
    if (model.empty() || (entries.size() == 1 && entries[0]->settings.adapters.empty())) return {};
    return {{"model", std::string(model)}};
}

void Metrics::add_request(std::string_view model, std::string_view protocol, std::string_view op,
                          Seconds time) {
    prometheus::Labels labels = labels_for(model);
    labels["op"] = op;
    series_->durations.Add(labels, time_buckets()).Observe(time.count());
    labels["protocol"] = protocol;
    series_->requests.Add(labels).Increment();
}

void Metrics::add_error(ErrorCode code) {
    series_->errors.Add({{"code", std::string(code.name)}}).Increment();
}

void Metrics::add_first_token(std::string_view model, Seconds wait) {
    series_->first_tokens.Add(labels_for(model), time_buckets()).Observe(wait.count());
}

void Metrics::add_token_gap(std::string_view model, Seconds gap) {
    series_->token_gaps.Add(labels_for(model), time_buckets()).Observe(gap.count());
}

std::string Metrics::text(const DaemonGauges& daemon) const {
    Readings readings{series_->registry.Collect()};
    read_daemon(readings, daemon, models_);
    for (const auto& entry : models_.entries()) {
        readings.common_labels.clear();
        for (const auto& [name, value] : labels_for(entry->name))
            readings.common_labels.push_back({name, value});
        readings.counter("coild_model_loads_total", "Times that the model was loaded.",
                         entry->loads);
        if (entry->loaded) read_model(readings, *entry->loaded);
    }
    return prometheus::TextSerializer().Serialize(readings.families);
}

}  // namespace coild::daemon
