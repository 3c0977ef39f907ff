#include "daemon/protocols/socket/replies.h"

#include <cmath>

#include "daemon/schema/json_writer.h"
#include "daemon/service/embedding.h"
#include "daemon/service/service.h"
#include "daemon/service/status.h"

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
                json.open('{')
                    .member("token", token)
                    .member("text", model::repair_utf8(tokenizer.bytes(token)));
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

void write_summary(JsonWriter& json, const Summary& summary) {
    json.key("usage").open('{');
    json.member("prompt_tokens", summary.prompt_tokens);
    json.member("cached_tokens", summary.cached_tokens);
    json.member("completion_tokens", summary.completion_tokens).close('}');
    json.key("timings").open('{');
    if (summary.first_token) json.member("first_token_ms", to_microsecond(*summary.first_token));
    json.member("total_ms", to_microsecond(summary.total)).close('}');
    json.member("weights_version", summary.weights_version);
    json.member("fingerprint", summary.fingerprint);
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
        write_summary(json, *last);
    }
    return json.close('}').take();
}

std::string score_reply(std::string_view id, const Service& service, const ScoreRequest& request,
                        const Summary& summary) {
    JsonWriter json = begin_reply(id);
    write_scores(json, summary.scores.value(), request.detail, service.model().tokenizer);
    write_summary(json, summary);
    return json.close('}').take();
}

std::string embed_reply(std::string_view id, const EmbedRequest& request, const Summary& summary) {
    JsonWriter json = begin_reply(id);
    write_embedding(json.key("embedding"), summary.embedding, request.encoding_format);
    write_summary(json, summary);
    return json.close('}').take();
}

std::string update_reply(std::string_view id, const pipe::UpdateResult& result) {
    JsonWriter json = begin_reply(id);
    json.member("weights_version", result.weights_version)
        .member("previous_version", result.previous_version);
    json.member("changed_tensors", result.changed_tensors).member("sent_bytes", result.sent_bytes);
    return json.close('}').take();
}

std::string audit_reply(std::string_view id, const AuditState& state) {
    JsonWriter json = begin_reply(id);
    json.member("auditing", state.running);
    if (const auto& stats = state.stats) {
        json.member("rows", stats->rows).member("dropped_rows", stats->dropped_rows);
        json.member("non_finite", stats->non_finite);
        if (!stats->problem.empty()) json.member("problem", model::repair_utf8(stats->problem));
    }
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
    write_status(json, service);
    return json.close('}').take();
}

std::string error_reply(std::string_view id, const RequestError& error) {
    JsonWriter json = begin_reply(id);
    json.key("error").open('{').member("code", error.code.name).member("message", error.what());
    if (!error.field.empty()) json.member("field", error.field);
    return json.close('}').close('}').take();
}

}  // namespace coild::daemon
