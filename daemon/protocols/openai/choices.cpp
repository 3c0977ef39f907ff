#include "daemon/protocols/openai/choices.h"

#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "daemon/protocols/http/generation_fields.h"
#include "daemon/schema/types.h"
#include "daemon/service/random.h"
#include "model/io/utf8.h"

namespace coild::daemon::openai {
namespace {

Type<bool> stream_options() {
    return {R"(an object such as {"include_usage": true})", Notation::json,
            [](const Json& value) {
                if (!value.is_object()) reject(value);
                const Json& include_usage = member_of(value, "include_usage");
                return !include_usage.is_null() && types::boolean().read(include_usage);
            },
            R"({"type":"object","properties":{"include_usage":{"type":["boolean","null"]}}})"};
}

Json finish_reason_json(FinishReason reason) {
    if (reason == FinishReason::none) return nullptr;
    if (reason == FinishReason::tool_calls) return "tool_calls";
    return reason == FinishReason::stop ? "stop" : "length";
}

void add_usage_and_seeds(Json& response, const Summary& summary) {
    Json& usage = response["usage"];
    usage["prompt_tokens"] = summary.usage.prompt_tokens;
    usage["completion_tokens"] = summary.usage.completion_tokens;
    usage["total_tokens"] = summary.usage.prompt_tokens + summary.usage.completion_tokens;
    usage["prompt_tokens_details"]["cached_tokens"] = summary.usage.cached_tokens;
    if (summary.usage.reasoning_tokens > 0)
        usage["completion_tokens_details"]["reasoning_tokens"] = summary.usage.reasoning_tokens;
    if (summary.prompts.size() == 1) {
        response["seed"] = summary.prompts.front().seed;
        return;
    }
    for (const PromptResult& prompt : summary.prompts) response["seeds"].push_back(prompt.seed);
}

/// Turns the pieces of one generation into its response.
class ChoicesResponse {
public:
    ChoicesResponse(const Exchange& exchange, GenerateRequest request, const ChoiceFormat& format)
        : exchange_(exchange),
          format_(format),
          values_per_token_(request.detail.values_per_token()),
          generation_(
              exchange.service.generate(std::move(request), exchange.handle, exchange.yield)) {}

    void stream(bool include_usage) {
        http::Response& response = exchange_.response;
        const auto failure = [](const RequestError& error) {
            return http::event(http::error_json(error));
        };
        response.begin_events(exchange_.service.limits().http_ping,
                              {failure, http::event("[DONE]")});
        while (!generation_.done()) {
            std::size_t sent = 0;
            for (const Piece& piece : generation_.next(exchange_.yield)) {
                yield_periodically(sent++, exchange_.yield);
                response.add_event(
                    http::event(write(piece, [&] { return chunk_json(piece, include_usage); })));
            }
        }
        if (include_usage) {
            Json chunk = envelope();
            chunk["choices"] = Json::array();
            add_usage_and_seeds(chunk, summary());
            response.add_event(http::event(to_line(chunk)));
        }
        response.end();
    }

    void send_whole() {
        const std::vector<Piece> pieces = generation_.next(exchange_.yield);
        Json response = envelope();
        add_usage_and_seeds(response, summary());
        send_with_list(exchange_, response, "choices", pieces.size(), [&](std::size_t index) {
            return write(pieces[index], [&] { return choice_json(pieces[index]); });
        });
    }

private:
    const Summary& summary() const { return generation_.summary(); }

    /// The members that a response and each chunk of a stream start with.
    Json envelope() const {
        Json json = reserved_object(10);
        json["id"] = id_;
        json["object"] = format_.object;
        json["created"] = created_;
        add_provenance(json, summary());
        return json;
    }

    Json choice_json(const Piece& piece) const {
        Json choice = reserved_object(4);
        choice["index"] = piece.index;
        format_.fill(choice, piece, summary());
        choice["finish_reason"] = finish_reason_json(piece.finish);
        return choice;
    }

    Json chunk_json(const Piece& piece, bool include_usage) const {
        Json chunk = envelope();
        chunk["choices"].push_back(choice_json(piece));
        if (include_usage) chunk["usage"] = nullptr;
        if (piece.finish != FinishReason::none)
            chunk["seed"] = summary().prompts[piece.prompt].seed;
        return chunk;
    }

    /// The text of the JSON that `make` returns for the piece. If that is long, a worker writes it.
    std::string write(const Piece& piece, const std::function<Json()>& make) const {
        const std::optional<PromptScores>& scores = summary().prompts[piece.prompt].scores;
        const std::size_t tokens =
            piece.results.size() + (piece.is_first && scores ? scores->tokens.size() : 0);
        return exchange_.service.jobs().write_json(
            tokens * values_per_token_, [&] { return to_line(make()); }, exchange_.yield);
    }

    const Exchange& exchange_;
    const ChoiceFormat& format_;
    std::size_t values_per_token_;
    Generation generation_;
    std::string id_ = random_id(format_.id_prefix);
    std::time_t created_ = std::time(nullptr);
};

}  // namespace

Fields choices_fields(ChoicesBody& body, const Fields& options) {
    return http::generation_fields(body.request, options) +
           Fields{model_field(body.request), renamed(pick(options, "n"), "n_cmpl"),
                  pick(options, "n"), pick(options, "stream"),
                  field("stream_options", body.include_usage, stream_options(),
                        "With include_usage, a stream's last chunk has the usage")};
}

void answer_choices(const Exchange& exchange, ChoicesBody body, const ChoiceFormat& format) {
    const bool stream = body.request.stream;
    ChoicesResponse response(exchange, std::move(body.request), format);
    stream ? response.stream(body.include_usage) : response.send_whole();
}

std::string token_text(std::string_view bytes) {
    if (model::valid_utf8_length(bytes) == bytes.size()) return std::string(bytes);
    std::string text = "bytes:";
    for (const char byte : bytes)
        text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    return text;
}

}  // namespace coild::daemon::openai
