#include "daemon/protocols/socket/replies.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "daemon/service/embedding.h"
#include "daemon/service/ranking.h"
#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

Json begin_reply(const Json& id, bool done = true) {
    Json reply = reserved_object();
    reply["id"] = id;
    reply["done"] = done;
    return reply;
}

/// Starts the reply about one prompt of a `score` or an `embed`.
Json begin_prompt_reply(const Json& id, const ReplyOptions& options, const Summary& summary,
                        std::size_t prompt) {
    Json reply = begin_reply(id, prompt + 1 == summary.prompts.size());
    if (options.has_prompt_list) reply["index"] = prompt;
    return reply;
}

const char* name_of(FinishReason reason) {
    if (reason == FinishReason::stop) return "stop";
    if (reason == FinishReason::tool_calls) return "tool_calls";
    return reason == FinishReason::length ? "length" : "cancelled";
}

/// Makes lists with one entry for each token. The first `unscored` tokens get null.
struct TokenLists {
    std::span<const TokenResult> results;
    std::size_t unscored = 0;

    Json of(const std::function<Json(const TokenResult&)>& entry) const {
        Json::array_t list(unscored);
        for (const TokenResult& result : results) list.push_back(entry(result));
        return list;
    }

    Json logprobs() const {
        return of([](const TokenResult& result) { return as_decimal(result.logprob); });
    }
};

Json alternatives_json(const TokenResult& result, const model::Tokenizer& tokenizer) {
    Json::array_t alternatives;
    for (std::uint32_t i = 0; i < result.top_count; ++i) {
        Json& entry = alternatives.emplace_back(reserved_object(3));
        entry["token"] = result.top_tokens[i];
        entry["text"] = model::repair_utf8(tokenizer.bytes(result.top_tokens[i]));
        entry["logprob"] = as_decimal(result.top_logprobs[i]);
    }
    return alternatives;
}

void add_detail(Json& reply, const TokenLists& lists, const TokenDetail& detail,
                const model::Tokenizer& tokenizer) {
    if (detail.logprobs.value_or(0) > 0) {
        reply["top_logprobs"] = lists.of(
            [&](const TokenResult& result) { return alternatives_json(result, tokenizer); });
    }
    if (detail.entropy) {
        reply["entropy"] =
            lists.of([](const TokenResult& result) { return as_decimal(result.entropy); });
    }
    if (!detail.labels.empty()) {
        reply["label_logprobs"] = lists.of([&](const TokenResult& result) {
            Json logprobs;
            for (std::size_t i = 0; i < detail.labels.size(); ++i)
                logprobs.push_back(as_decimal(result.label_logprobs[i]));
            return logprobs;
        });
    }
}

void add_scores(Json& reply, const PromptScores& scores, const TokenDetail& detail,
                const model::Tokenizer& tokenizer) {
    const TokenLists lists{scores.results, scores.first};
    reply["tokens"] = scores.tokens;
    reply["logprobs"] = lists.logprobs();
    reply["greedy"] =
        lists.of([](const TokenResult& result) { return result.token == result.likeliest; });
    add_detail(reply, lists, detail, tokenizer);
    reply["loss"] = nullptr;
    reply["perplexity"] = nullptr;
    if (scores.results.empty()) return;
    double loss = 0;
    for (const TokenResult& result : scores.results) loss -= result.logprob;
    loss /= static_cast<double>(scores.results.size());
    reply["loss"] = loss;
    reply["perplexity"] = std::exp(loss);
}

void add_tool_calls(Json& reply, const std::vector<ToolCall>& calls) {
    for (const ToolCall& call : calls) {
        Json entry;
        entry["index"] = call.index;
        if (!call.id.empty()) {
            entry["id"] = call.id;
            entry["name"] = call.name;
        }
        entry["arguments"] = call.arguments;
        reply["tool_calls"].push_back(std::move(entry));
    }
}

void add_summary(Json& reply, const Summary& summary) {
    Json& usage = reply["usage"];
    usage["prompt_tokens"] = summary.usage.prompt_tokens;
    usage["cached_tokens"] = summary.usage.cached_tokens;
    usage["completion_tokens"] = summary.usage.completion_tokens;
    if (summary.usage.reasoning_tokens > 0)
        usage["reasoning_tokens"] = summary.usage.reasoning_tokens;
    Json& timings = reply["timings"];
    if (const auto& time = summary.usage.first_token) timings["first_token_ms"] = rounded_ms(*time);
    timings["total_ms"] = rounded_ms(summary.total);
    reply["model"] = summary.model_name;
    reply["weights_version"] = summary.weights_version;
    reply["fingerprint"] = summary.fingerprint;
}

/// Whether the piece's reply has the seed and the scores of its prompt.
bool describes_prompt(const ReplyOptions& options, const Piece& piece, bool is_last) {
    if (!options.has_prompt_list) return is_last;
    return piece.finish != FinishReason::none && piece.index % options.n == 0;
}

}  // namespace

std::string single_reply(const Json& id, const Json& fields) {
    Json reply = begin_reply(id);
    reply.update(fields);
    return to_line(reply);
}

const PromptScores* scores_in_reply(const ReplyOptions& options, const Summary& summary,
                                    const Piece& piece, bool is_last) {
    const std::optional<PromptScores>& scores = summary.prompts[piece.prompt].scores;
    return describes_prompt(options, piece, is_last) && scores && scores->complete() ? &*scores
                                                                                     : nullptr;
}

std::string piece_reply(const Json& id, const ReplyOptions& options, const Summary& summary,
                        const Piece& piece, bool is_last) {
    const model::Tokenizer& tokenizer = summary.model->tokenizer();
    const TokenLists lists{piece.results};
    Json reply = begin_reply(id, is_last);
    if (options.n > 1 || options.has_prompt_list) reply["index"] = piece.index;
    reply["text"] = piece.text;
    if (!piece.thought.empty()) reply["reasoning_content"] = piece.thought;
    add_tool_calls(reply, piece.tool_calls);
    reply["tokens"] = lists.of([](const TokenResult& result) { return result.token; });
    if (options.detail.logprobs) reply["logprobs"] = lists.logprobs();
    add_detail(reply, lists, options.detail, tokenizer);
    if (piece.finish != FinishReason::none) reply["finish_reason"] = name_of(piece.finish);
    if (const PromptScores* scores = scores_in_reply(options, summary, piece, is_last))
        add_scores(reply["prompt"] = reserved_object(), *scores, options.detail, tokenizer);
    if (describes_prompt(options, piece, is_last))
        reply["seed"] = summary.prompts[piece.prompt].seed;
    if (is_last) add_summary(reply, summary);
    return to_line(reply);
}

std::string score_reply(const Json& id, const ScoreRequest& request, const Summary& summary,
                        std::size_t prompt) {
    Json reply = begin_prompt_reply(id, ReplyOptions(request), summary, prompt);
    add_scores(reply, summary.prompts[prompt].scores.value(), request.detail,
               summary.model->tokenizer());
    if (reply["done"].get<bool>()) add_summary(reply, summary);
    return to_line(reply);
}

std::string embed_reply(const Json& id, const EmbedRequest& request, const Summary& summary,
                        std::size_t prompt) {
    Json reply = begin_prompt_reply(id, ReplyOptions(request), summary, prompt);
    reply["embedding"] = embedding_json(summary.prompts[prompt].embedding, request.encoding_format);
    if (reply["done"].get<bool>()) add_summary(reply, summary);
    return to_line(reply);
}

std::string rerank_reply(const Json& id, const RerankRequest& request, const Summary& summary) {
    Json reply = begin_reply(id);
    reply["results"] = ranking_json(request, summary);
    add_summary(reply, summary);
    return to_line(reply);
}

std::string verify_reply(const Json& id, const Json& difference, const Summary& summary) {
    Json reply = begin_reply(id);
    reply["verified"] = difference.is_null();
    if (!difference.is_null()) reply["difference"] = difference;
    add_summary(reply, summary);
    return to_line(reply);
}

std::string update_reply(const Json& id, const std::string& model,
                         const pipe::UpdateResult& result) {
    Json reply = begin_reply(id);
    reply["model"] = model;
    reply["weights_version"] = result.weights_version;
    reply["previous_version"] = result.previous_version;
    reply["changed_tensors"] = result.changed_tensors;
    reply["sent_bytes"] = result.sent_bytes;
    return to_line(reply);
}

std::string audit_reply(const Json& id, const std::string& model, const AuditState& state) {
    Json reply = begin_reply(id);
    reply["model"] = model;
    reply["auditing"] = state.running;
    if (const auto& stats = state.stats) {
        reply["rows"] = stats->rows;
        reply["dropped_rows"] = stats->dropped_rows;
        reply["non_finite"] = stats->non_finite;
        if (!stats->problem.empty()) reply["problem"] = stats->problem;
    }
    return to_line(reply);
}

std::string error_reply(const Json& id, const RequestError& error) {
    Json reply = begin_reply(id);
    Json& fields = reply["error"];
    fields["code"] = error.code.name;
    fields["message"] = error.what();
    if (!error.field.empty()) fields["field"] = error.field;
    return to_line(reply);
}

}  // namespace coild::daemon
