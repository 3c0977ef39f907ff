#include "daemon/protocols/openai/chat.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/http/generation_fields.h"
#include "daemon/schema/types.h"

namespace coild::daemon::openai {
namespace {

Json token_json(std::string_view bytes, float logprob) {
    Json token = reserved_object(4);
    token["token"] = token_text(bytes);
    token["logprob"] = as_decimal(logprob);
    Json& values = token["bytes"] = Json::array();
    for (const char byte : bytes) values.push_back(static_cast<unsigned char>(byte));
    return token;
}

Json tool_call_json(const ToolCall& call, bool stream) {
    Json json;
    if (stream) json["index"] = call.index;
    if (!call.id.empty()) {
        json["id"] = call.id;
        json["type"] = "function";
        json["function"]["name"] = call.name;
    }
    json["function"]["arguments"] = call.arguments;
    return json;
}

/// The choice's `message`, or in a stream its `delta`.
Json message_json(const Piece& piece, bool stream, bool may_call, bool shows_thought) {
    Json message;
    if (piece.is_first) message["role"] = "assistant";
    // A message with only tool calls has null for its content, and clients join the deltas to get
    // it. So an empty string may be sent only once it is known that there are no calls.
    const bool has_no_calls =
        !may_call || (piece.finish != FinishReason::none && !piece.has_called_tools);
    message["content"] = has_no_calls || !piece.text.empty() ? Json(piece.text) : Json();
    if (shows_thought && !piece.thought.empty()) message["reasoning_content"] = piece.thought;
    for (const ToolCall& call : piece.tool_calls)
        message["tool_calls"].push_back(tool_call_json(call, stream));
    return message;
}

}  // namespace

Json chat_logprobs_json(const Piece& piece, const model::Tokenizer& tokenizer) {
    Json::array_t content;
    for (const TokenResult& result : piece.results) {
        const bool opens_text = piece.opens_text && content.empty();
        const auto bytes = [&](Token token) {
            return opens_text ? tokenizer.opening_bytes(token) : tokenizer.bytes(token);
        };
        Json::array_t alternatives;
        for (std::uint32_t i = 0; i < result.top_count; ++i)
            alternatives.push_back(token_json(bytes(result.top_tokens[i]), result.top_logprobs[i]));
        content.push_back(token_json(bytes(result.token), result.logprob));
        content.back()["top_logprobs"] = std::move(alternatives);
    }
    Json logprobs = reserved_object(2);
    logprobs["content"] = std::move(content);
    logprobs["refusal"] = nullptr;
    return logprobs;
}

Fields logprob_fields(const Fields& options, bool& wanted) {
    Field alternatives = pick(options, "top_logprobs");
    alternatives.help = "With logprobs, how many alternatives to report for each token";
    return {field("logprobs", wanted, types::boolean(), "Report log-probabilities"),
            std::move(alternatives)};
}

Fields chat_fields(ChatBody& body) {
    const Fields options = fields_of(body.request);
    return choices_fields(body, options) + http::conversation_fields(body.request, options) +
           fields_of(body.request.tools) + logprob_fields(options, body.logprobs) +
           Fields{required(pick(options, "messages")),
                  http::max_tokens_field("max_completion_tokens", body.request,
                                         "The newer name of max_tokens; it wins if both are given"),
                  field("include_reasoning", body.include_reasoning, types::boolean(),
                        "Report the thought; true by default"),
                  nested("reasoning",
                         {renamed(pick(options, "reasoning_effort"), "effort"),
                          renamed(pick(options, "thinking_token_budget"), "max_tokens")},
                         "Another way to give the effort and the budget"),
                  http::thinking_field(body.request, options),
                  unsupported("echo", "[false]"),
                  unsupported("suffix", R"([""])"),
                  unsupported("best_of", "[1]"),
                  unsupported("functions", "[[]]"),
                  unsupported("function_call", R"(["none","auto"])"),
                  unsupported("modalities", R"([["text"]])"),
                  unsupported("audio"),
                  unsupported("verbosity", R"(["medium"])"),
                  unsupported("web_search_options"),
                  unsupported("moderation"),
                  unsupported("store", "[false]")};
}

void rename_developer(model::Conversation& conversation) {
    for (model::Message& message : conversation.messages) {
        if (message.role == "developer") message.role = "system";
    }
}

void answer_chat(const Exchange& exchange) {
    ChatBody body;
    GenerateRequest& request = body.request;
    read_body(exchange, chat_fields(body));
    if (request.detail.logprobs.value_or(0) > 0 && !body.logprobs) {
        throw RequestError(errors::invalid_request, R"("top_logprobs" needs "logprobs": true.)",
                           "top_logprobs");
    }
    rename_developer(request.conversation);

    const bool stream = request.stream;
    const auto fill = [stream, may_call = request.tools.may_call(), logprobs = body.logprobs,
                       shows_thought = body.include_reasoning](Json& choice, const Piece& piece,
                                                               const Summary& summary) {
        choice[stream ? "delta" : "message"] = message_json(piece, stream, may_call, shows_thought);
        choice["logprobs"] =
            logprobs ? chat_logprobs_json(piece, summary.model->tokenizer()) : Json();
    };
    answer_choices(exchange, std::move(body),
                   {"chatcmpl", stream ? "chat.completion.chunk" : "chat.completion", fill});
}

}  // namespace coild::daemon::openai
