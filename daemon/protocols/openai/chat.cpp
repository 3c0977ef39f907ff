#include "daemon/protocols/openai/chat.h"

#include <nlohmann/json.hpp>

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
Json message_json(const Piece& piece, bool stream, bool may_call) {
    Json message;
    if (piece.is_first) message["role"] = "assistant";
    // A message with only tool calls has null for its content, and clients join the deltas to get
    // it. So an empty string may be sent only once it is known that there are no calls.
    const bool has_no_calls =
        !may_call || (piece.finish != FinishReason::none && !piece.has_called_tools);
    message["content"] = has_no_calls || !piece.text.empty() ? Json(piece.text) : Json();
    for (const ToolCall& call : piece.tool_calls)
        message["tool_calls"].push_back(tool_call_json(call, stream));
    return message;
}

}  // namespace

Fields chat_fields(ChatBody& body) {
    const Fields conversation = fields_of(body.request.conversation);
    Field alternatives = pick(fields_of(body.request), "top_logprobs");
    alternatives.help = "With logprobs, how many alternatives to report for each token";
    return choices_fields(body) + omit(conversation, {"messages"}) + fields_of(body.request.tools) +
           Fields{required(pick(conversation, "messages")),
                  field("max_completion_tokens", body.max_completion_tokens, types::integer(0),
                        "The newer name of max_tokens; it wins if both are given"),
                  field("logprobs", body.logprobs, types::boolean(), "Report log-probabilities"),
                  std::move(alternatives),
                  unsupported("functions", "[[]]"),
                  unsupported("function_call", R"(["none","auto"])"),
                  unsupported("modalities", R"([["text"]])"),
                  unsupported("audio"),
                  unsupported("reasoning_effort"),
                  unsupported("verbosity", R"(["medium"])"),
                  unsupported("web_search_options"),
                  unsupported("moderation"),
                  unsupported("store", "[false]")};
}

void answer_chat(const Exchange& exchange) {
    ChatBody body;
    GenerateRequest& request = body.request;
    read_body(exchange, chat_fields(body));
    if (body.max_completion_tokens) request.max_tokens = body.max_completion_tokens;
    if (request.detail.logprobs.value_or(0) > 0 && !body.logprobs) {
        throw RequestError(errors::invalid_request, R"("top_logprobs" needs "logprobs": true.)",
                           "top_logprobs");
    }
    // OpenAI has renamed the role, but the models' templates have not.
    for (model::Message& message : request.conversation.messages) {
        if (message.role == "developer") message.role = "system";
    }

    const bool stream = request.stream;
    const auto fill = [stream, may_call = request.tools.may_call(), logprobs = body.logprobs](
                          Json& choice, const Piece& piece, const Summary& summary) {
        choice[stream ? "delta" : "message"] = message_json(piece, stream, may_call);
        choice["logprobs"] =
            logprobs ? chat_logprobs_json(piece, summary.model->tokenizer()) : Json();
    };
    answer_choices(exchange, std::move(body),
                   {"chatcmpl", stream ? "chat.completion.chunk" : "chat.completion", fill});
}

}  // namespace coild::daemon::openai
