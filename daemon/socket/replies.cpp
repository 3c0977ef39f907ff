#include "daemon/socket/replies.h"

#include <cmath>

#include "daemon/service/service.h"
#include "daemon/wire/json_writer.h"

namespace coild::daemon {
namespace {

JsonWriter begin_reply(std::string_view id, bool done = true) {
    JsonWriter json;
    json.open('{').key("id").raw(id).member("done", done);
    return json;
}

std::string_view name_of(FinishReason reason) {
    if (reason == FinishReason::stop) return "stop";
    return reason == FinishReason::length ? "length" : "cancelled";
}

/// Writes lists that have one entry for each token; tokens that were not scored get null.
struct Columns {
    JsonWriter& json;
    std::size_t unscored;
    std::span<const TokenResult> results;

    template <class Write>
    void add(std::string_view name, Write write) const {
        json.key(name).open('[');
        for (std::size_t i = 0; i < unscored; ++i) json.null();
        for (const TokenResult& result : results) write(result);
        json.close(']');
    }

    void add_logprobs() const {
        add("logprobs", [&](const TokenResult& result) { json.value(result.logprob); });
    }
};

void write_detail(const Columns& columns, const Detail& detail, const model::Tokenizer& tokenizer) {
    JsonWriter& json = columns.json;
    if (detail.logprobs.value_or(0) > 0) {
        columns.add("top_logprobs", [&](const TokenResult& result) {
            json.open('[');
            for (std::uint32_t i = 0; i < result.top_count; ++i) {
                const Token token = result.top_tokens[i];
                json.open('{').member("token", token).member("text", tokenizer.decode({&token, 1}));
                json.member("logprob", result.top_logprobs[i]).close('}');
            }
            json.close(']');
        });
    }
    if (detail.entropy)
        columns.add("entropy", [&](const TokenResult& result) { json.value(result.entropy); });
    if (!detail.labels.empty()) {
        columns.add("label_logprobs", [&](const TokenResult& result) {
            json.open('[');
            for (std::size_t i = 0; i < detail.labels.size(); ++i)
                json.value(result.label_logprobs[i]);
            json.close(']');
        });
    }
}

void write_tokens(JsonWriter& json, std::span<const Token> tokens) {
    json.key("tokens").open('[');
    for (const Token token : tokens) json.value(token);
    json.close(']');
}

void write_scores(JsonWriter& json, const PromptScores& scores, const Detail& detail,
                  const model::Tokenizer& tokenizer) {
    write_tokens(json, scores.tokens);
    const Columns columns{json, scores.first, scores.results};
    columns.add_logprobs();
    columns.add("greedy",
                [&](const TokenResult& result) { json.value(result.token == result.likeliest); });
    write_detail(columns, detail, tokenizer);
    if (scores.results.empty()) {
        json.key("loss").null().key("perplexity").null();
        return;
    }
    double loss = 0;
    for (const TokenResult& result : scores.results) loss -= result.logprob;
    loss /= static_cast<double>(scores.results.size());
    json.member("loss", loss).member("perplexity", std::exp(loss));
}

double to_microsecond(Summary::Duration time) {
    return std::round(time.count() * 1000) / 1000;
}

void write_summary(JsonWriter& json, const Summary& summary, const pipe::EngineInfo& engine) {
    json.key("usage").open('{');
    json.member("prompt_tokens", summary.prompt_tokens);
    json.member("cached_tokens", summary.cached_tokens);
    json.member("completion_tokens", summary.completion_tokens).close('}');
    json.key("timings").open('{');
    if (summary.first_token) json.member("first_token_ms", to_microsecond(*summary.first_token));
    json.member("total_ms", to_microsecond(summary.total)).close('}');
    json.member("weights_version", engine.weights_version);
    json.member("fingerprint", engine.fingerprint);
}

void write_engine(JsonWriter& json, const pipe::EngineInfo& engine) {
    const pipe::EngineOptions& options = engine.options;
    json.member("context", engine.context).member("weight_bytes", engine.weight_bytes);
    json.member("weights_version", engine.weights_version);
    json.member("fingerprint", engine.fingerprint);
    json.member("device", options.device).member("threads", options.threads);
    json.member("weights", options.weights).member("kv_type", options.kv_type);
    json.member("storage", options.storage).member("kernels", options.kernels);
    json.member("depth", options.depth);
}

void write_stats(JsonWriter& json, const pipe::PipelineStats& stats) {
    json.member("cycles_queued", stats.cycles_queued);
    json.key("tasks").open('{');
    json.member("running", stats.tasks_running).member("waiting", stats.tasks_waiting).close('}');
    json.key("cache").open('{').member("block_tokens", int{kernels::kv_block_tokens});
    json.member("blocks", stats.kv_blocks).member("blocks_used", stats.kv_blocks_used);
    json.member("blocks_cached", stats.kv_blocks_cached).close('}');
    json.key("totals").open('{').member("cycles", stats.cycles).member("rows", stats.rows);
    json.member("prompt_tokens", stats.prompt_tokens).member("cached_tokens", stats.cached_tokens);
    json.member("generated_tokens", stats.generated_tokens).member("set_aside", stats.set_aside);
    json.member("device_faults", stats.device_faults).member("busy_seconds", stats.busy_seconds);
    json.member("idle_seconds", stats.idle_seconds).close('}');
}

void write_limits(JsonWriter& json, Limits limits, const pipe::EngineOptions& options) {
    json.key("limits").open('{');
    json.member("max_tasks", options.max_tasks).member("max_rows", options.max_rows);
    json.member("kv_memory", options.kv_memory_bytes);
    json.member("cycle_timeout_ms", options.cycle_timeout.count());
    for (const Field& limit : fields_of(limits)) json.key(limit.name).raw(limit.number);
    json.close('}');
}

}  // namespace

std::string piece_reply(std::string_view id, const Service& service, const GenerateRequest& request,
                        const Piece& piece, const Summary* last) {
    const model::Tokenizer& tokenizer = service.model().tokenizer;
    JsonWriter json = begin_reply(id, last != nullptr);
    if (request.n > 1) json.member("index", piece.choice);
    json.member("text", piece.text);
    const Columns columns{json, 0, piece.results};
    columns.add("tokens", [&](const TokenResult& result) { json.value(result.token); });
    if (request.detail.logprobs) columns.add_logprobs();
    write_detail(columns, request.detail, tokenizer);
    if (piece.finish != FinishReason::none) json.member("finish_reason", name_of(piece.finish));
    if (last) {
        if (last->scores && last->scores->complete()) {
            json.key("prompt").open('{');
            write_scores(json, *last->scores, request.detail, tokenizer);
            json.close('}');
        }
        json.member("seed", last->seed);
        write_summary(json, *last, service.engine());
    }
    return json.close('}').take();
}

std::string score_reply(std::string_view id, const Service& service, const ScoreRequest& request,
                        const Summary& summary) {
    JsonWriter json = begin_reply(id);
    write_scores(json, summary.scores.value(), request.detail, service.model().tokenizer);
    write_summary(json, summary, service.engine());
    return json.close('}').take();
}

std::string tokens_reply(std::string_view id, std::span<const Token> tokens) {
    JsonWriter json = begin_reply(id);
    write_tokens(json, tokens);
    return json.close('}').take();
}

std::string text_reply(std::string_view id, std::string_view text) {
    return begin_reply(id).member("text", text).close('}').take();
}

std::string cancel_reply(std::string_view id, bool was_in_flight) {
    return begin_reply(id).member("cancelled", was_in_flight).close('}').take();
}

std::string status_reply(std::string_view id, const Service& service) {
    JsonWriter json = begin_reply(id);
    json.member("version", COILD_VERSION).member("model", service.name());
    json.member("architecture", service.model().architecture);
    json.member("vocabulary", service.model().tokenizer.size());
    write_engine(json, service.engine());
    json.member("uptime_seconds", service.uptime().count());
    json.member("connections", service.clients());
    write_stats(json, service.stats());
    write_limits(json, service.limits(), service.engine().options);
    return json.close('}').take();
}

std::string error_reply(std::string_view id, const RequestError& error) {
    JsonWriter json = begin_reply(id);
    json.key("error").open('{').member("code", error.code.name).member("message", error.what());
    if (!error.field.empty()) json.member("field", error.field);
    return json.close('}').close('}').take();
}

}  // namespace coild::daemon
