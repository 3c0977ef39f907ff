#include "daemon/protocols/openai/chat.h"

#include "daemon/schema/types.h"
#include "daemon/service/chat.h"

namespace coild::daemon::http {
namespace {

/// Leaves the object open.
JsonWriter& begin_token(JsonWriter& json, std::string_view bytes, float logprob) {
    json.open('{').member("token", spell(bytes)).member("logprob", logprob).key("bytes").open('[');
    for (const char byte : bytes) json.value(static_cast<unsigned char>(byte));
    return json.close(']');
}

void write_chat_logprobs(JsonWriter& json, const ChoicePiece& choice,
                         const model::Tokenizer& tokenizer, bool opens_text) {
    const auto bytes = [&](Token token) {
        return opens_text ? tokenizer.opening_bytes(token) : tokenizer.bytes(token);
    };
    json.open('{').key("content").open('[');
    for (const TokenResult& result : choice.piece.results) {
        begin_token(json, bytes(result.token), result.logprob).key("top_logprobs").open('[');
        for (std::uint32_t i = 0; i < result.top_count; ++i)
            begin_token(json, bytes(result.top_tokens[i]), result.top_logprobs[i]).close('}');
        json.close(']').close('}');
        opens_text = false;
    }
    json.close(']').key("refusal").null().close('}');
}

}  // namespace

Fields chat_fields(ChatBody& body) {
    const Fields options = fields_of(body.options);
    const Fields conversation = fields_of(body.options.conversation);
    Field alternatives = pick(options, "top_logprobs");
    alternatives.help = "With logprobs, how many alternatives to report for each token";
    return choices_fields(body) + omit(conversation, {"messages"}) + tool_fields(body.tools) +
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
    read_body(exchange, chat_fields(body), body);
    GenerateRequest& options = body.options;
    if (body.max_completion_tokens) options.max_tokens = body.max_completion_tokens;
    const std::uint32_t alternatives = options.detail.logprobs.value_or(0);
    if (alternatives > 0 && !body.logprobs) {
        throw RequestError(errors::invalid_request, R"("top_logprobs" needs "logprobs": true.)",
                           "top_logprobs");
    }
    // OpenAI has renamed the role, but the models' templates have not.
    for (model::Message& message : options.conversation.messages) {
        if (message.role == "developer") message.role = "system";
    }

    std::optional<ToolReplies> tools;
    if (body.tools.may_call()) tools.emplace(body.tools, exchange.service.chat(), options);

    const model::Tokenizer& tokenizer = exchange.service.model().tokenizer;
    const auto write = [&](JsonWriter& json, const ChoicePiece& choice) {
        const Piece& piece = choice.piece;
        json.key(options.stream ? "delta" : "message").open('{');
        if (choice.is_first) json.member("role", "assistant");
        if (tools) {
            tools->write(json, choice.index, piece.text, piece.finish != FinishReason::none);
        } else {
            json.member("content", piece.text);
        }
        json.close('}').key("logprobs");
        const bool opens_text = choice.is_first && options.opens_text();
        if (body.logprobs) return write_chat_logprobs(json, choice, tokenizer, opens_text);
        json.null();
    };
    const auto stop_reason = [&](std::size_t index) {
        return tools && tools->has_calls(index) ? "tool_calls" : "stop";
    };
    answer_choices(exchange, body,
                   {"chatcmpl", options.stream ? "chat.completion.chunk" : "chat.completion", write,
                    stop_reason});
}

}  // namespace coild::daemon::http
