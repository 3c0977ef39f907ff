#include "daemon/protocols/ollama/generate.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/http/generation_fields.h"
#include "daemon/protocols/openai/chat.h"
#include "daemon/schema/types.h"

namespace coild::daemon::ollama {
namespace {

using http::translated;
using http::unsupported;

Json response_format_of(const Json& format) {
    if (format == Json("")) return nullptr;
    if (format == "json") return {{"type", "json_object"}};
    return {{"type", "json_schema"}, {"schema", format}};
}

Json effort_of(const Json& think) {
    return !think.is_boolean() ? think : think == true ? Json("medium") : Json("none");
}

Json chat_messages(const Json& given) {
    Json::array_t messages = http::items_of(given);
    for (Json& message : messages) {
        if (!member_of(message, "images").empty()) reject_as("images");
        if (message.contains("tool_name")) message["name"] = Json(message["tool_name"]);
    }
    return messages.empty() ? Json() : Json(messages);
}

Fields shared_fields(Body& body, const Fields& own) {
    GenerateRequest& request = body.request;
    request.stream = true;
    const Field seed = pick(own, "seed");
    const Fields options = omit(http::generation_fields(request, own), {"seed"}) +
                           Fields{http::max_tokens_field("num_predict", request, ""),
                                  pick(own, "thinking_token_budget"),
                                  translated("seed", seed, seed.expects, [](const Json& value) {
                                      return value == -1 ? Json() : value;
                                  })};
    return openai::logprob_fields(own, body.logprobs) +
           Fields{model_field(request), pick(own, "stream"),
                  nested("options", options, "The options for sampling and stopping"),
                  translated("format", pick(own, "response_format"), R"("json" or a JSON Schema)",
                             response_format_of),
                  translated("think", pick(own, "reasoning_effort"),
                             "true, false, or an effort such as low or high", effort_of)};
}

/// Adds a piece's text to a response. A call never comes in parts, as none can be required here.
using Fill = void (*)(Json& response, const Piece& piece);

void fill_chat(Json& response, const Piece& piece) {
    Json& message = response["message"] = {{"role", "assistant"}, {"content", piece.text}};
    if (!piece.thought.empty()) message["thinking"] = piece.thought;
    for (const ToolCall& call : piece.tool_calls) {
        const Json function{
            {"index", call.index}, {"name", call.name}, {"arguments", Json::parse(call.arguments)}};
        message["tool_calls"].push_back({{"id", call.id}, {"function", function}});
    }
}

void fill_generate(Json& response, const Piece& piece) {
    response["response"] = piece.text;
    if (!piece.thought.empty()) response["thinking"] = piece.thought;
}

Json response_json(const std::string& name, Fill fill, const Piece& piece) {
    Json response = reserved_object();
    response["model"] = name;
    response["created_at"] = time_text(std::chrono::system_clock::now());
    fill(response, piece);
    response["done"] = false;
    return response;
}

void add_ending(Json& response, FinishReason reason, const Summary& summary, Milliseconds load) {
    const Milliseconds first_token = summary.usage.first_token.value_or(summary.total);
    response.update({{"done", true},
                     {"done_reason", reason == FinishReason::length ? "length" : "stop"},
                     {"total_duration", nanoseconds(summary.total)},
                     {"load_duration", nanoseconds(load)},
                     {"prompt_eval_count", summary.usage.prompt_tokens},
                     {"prompt_eval_duration", nanoseconds(first_token - load)},
                     {"eval_count", summary.usage.completion_tokens},
                     {"eval_duration", nanoseconds(summary.total - first_token)},
                     {"seed", summary.prompts.front().seed},
                     {"weights_version", summary.weights_version},
                     {"system_fingerprint", summary.fingerprint}});
}

/// The caller has loaded the model. In Ollama's API, a request without a prompt asks only for that.
void answer(const Exchange& exchange, Body body, const std::string& name, Fill fill) {
    if (body.request.conversation.messages.empty() && body.prompt.empty() &&
        body.request.suffix.empty()) {
        Json response = response_json(name, fill, {});
        response.update({{"done", true}, {"done_reason", "load"}});
        return exchange.response.send_json(response);
    }
    const Milliseconds load = exchange.handle.age();
    const bool streams = body.request.stream;
    const std::size_t values_per_token = body.request.detail.values_per_token();
    Generation generation =
        exchange.service.generate(std::move(body.request), exchange.handle, exchange.yield);
    const Summary& summary = generation.summary();
    const auto line_of = [&](const Piece& piece, bool is_last) {
        const auto write = [&] {
            Json response = response_json(name, fill, piece);
            if (body.logprobs)
                response["logprobs"] =
                    openai::chat_logprobs_json(piece, summary.model->tokenizer())["content"];
            if (is_last) add_ending(response, piece.finish, summary, load);
            return to_line(response) + '\n';
        };
        return exchange.service.jobs().write_json(piece.results.size() * values_per_token, write,
                                                  exchange.yield);
    };
    if (!streams)
        return exchange.response.send(http::json_type,
                                      line_of(generation.next(exchange.yield).front(), true));

    const auto failure = [](const RequestError& error) { return error_json(error) + '\n'; };
    exchange.response.begin_events(
        exchange.service.limits().http_ping,
        {.failure = failure, .content_type = "application/x-ndjson", .ping = ""});
    while (!generation.done()) {
        for (const Piece& piece : generation.next(exchange.yield)) {
            // Some clients read nothing but the counts from the last line.
            if (body.logprobs || !piece.text.empty() || !piece.thought.empty() ||
                !piece.tool_calls.empty())
                exchange.response.add_event(line_of(piece, false));
            if (piece.finish != FinishReason::none)
                exchange.response.add_event(line_of({.finish = piece.finish}, true));
        }
    }
    exchange.response.end();
}

}  // namespace

Fields chat_fields(Body& body) {
    const Fields own = fields_of(body.request);
    return shared_fields(body, own) +
           Fields{translated("messages", pick(own, "messages"), "a list of messages without images",
                             chat_messages),
                  pick(own, "tools")};
}

Fields generate_fields(Body& body) {
    using namespace types;
    const Fields own = fields_of(body.request);
    return shared_fields(body, own) +
           Fields{
               field("prompt", body.prompt, text(), "The user's message, or the text to continue"),
               field("system", body.system, text(), "The system message"),
               field("raw", body.raw, boolean(), "Continue the prompt without the chat template"),
               pick(own, "suffix"),
               unsupported("template", R"([""])"),
               unsupported("context", "[[]]"),
               unsupported("images", "[[]]")};
}

void answer_chat(const Exchange& exchange) {
    Body body;
    http::read_body(exchange, chat_fields(body));
    const std::string name = resolve_name(body.request, exchange);
    exchange.service.model_for(body.request, exchange.handle, exchange.yield);
    model::Conversation& conversation = body.request.conversation;
    if (!conversation.messages.empty()) {
        const model::Message& last = conversation.messages.back();
        conversation.continues = last.role == "assistant" && !last.content.empty();
    }
    answer(exchange, std::move(body), name, fill_chat);
}

void answer_generate(const Exchange& exchange) {
    Body body;
    http::read_body(exchange, generate_fields(body));
    GenerateRequest& request = body.request;
    const std::string name = resolve_name(request, exchange);
    const bool has_template =
        exchange.service.model_for(request, exchange.handle, exchange.yield)->chat().available();
    if (body.raw || !request.suffix.empty() || body.prompt.empty() ||
        (!has_template && body.system.empty())) {
        request.prompts = {body.prompt};
        if (request.conversation.reasoning_effort == "none")
            request.conversation.reasoning_effort.clear();
    } else {
        if (!body.system.empty()) request.conversation.messages.push_back({"system", body.system});
        request.conversation.messages.push_back({"user", body.prompt});
    }
    answer(exchange, std::move(body), name, fill_generate);
}

}  // namespace coild::daemon::ollama
