#include "daemon/protocols/anthropic/routes.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/anthropic/request.h"
#include "daemon/protocols/http/body.h"
#include "daemon/protocols/http/reply_blocks.h"
#include "daemon/protocols/openai/body.h"
#include "daemon/service/random.h"

namespace coild::daemon::anthropic {
namespace {

using http::Block;
using http::Exchange;
using Kind = Block::Kind;

std::string_view error_type(unsigned status) {
    if (status == 401) return "authentication_error";
    if (status == 403) return "permission_error";
    if (status == 404) return "not_found_error";
    if (status == 408) return "timeout_error";
    if (status == 413) return "request_too_large";
    if (status == 429) return "rate_limit_error";
    if (status == 503) return "overloaded_error";
    return status < 500 ? "invalid_request_error" : "api_error";
}

std::string error_json(const RequestError& error) {
    return to_line(
        {{"type", "error"},
         {"error",
          {{"type", error_type(http::status_of(error.code))}, {"message", error.what()}}}});
}

Json block_json(const Block& block) {
    // Clients send the signature back, and nothing checks it.
    if (block.kind == Kind::thought)
        return {{"type", "thinking"}, {"thinking", block.text}, {"signature", ""}};
    if (block.kind == Kind::text) return {{"type", "text"}, {"text", block.text}};
    const Json input = Json::parse(block.text, nullptr, false);
    return {{"type", "tool_use"},
            {"id", block.call_id},
            {"name", block.name},
            {"input", input.is_object() ? input : Json::object()}};
}

Json delta_json(Kind kind, const std::string& text) {
    if (kind == Kind::thought) return {{"type", "thinking_delta"}, {"thinking", text}};
    if (kind == Kind::text) return {{"type", "text_delta"}, {"text", text}};
    return {{"type", "input_json_delta"}, {"partial_json", text}};
}

Json ending_json(const http::BlockReply& reply) {
    const bool has_stop = reply.finish == FinishReason::stop && !reply.stop_string.empty();
    const char* reason = reply.finish == FinishReason::tool_calls ? "tool_use"
                         : reply.finish == FinishReason::length   ? "max_tokens"
                         : has_stop                               ? "stop_sequence"
                                                                  : "end_turn";
    return {{"stop_reason", reason},
            {"stop_sequence", has_stop ? Json(reply.stop_string) : Json()}};
}

/// Anthropic counts cached tokens apart from the input, but only for a client that asks for
/// caching.
Json usage_json(const Usage& usage, bool asks_for_caching) {
    const std::uint64_t cached = asks_for_caching ? usage.cached_tokens : 0;
    return {{"input_tokens", usage.prompt_tokens - cached},
            {"cache_creation_input_tokens", 0},
            {"cache_read_input_tokens", cached},
            {"output_tokens", usage.completion_tokens}};
}

void send_event(const Exchange& exchange, const char* type, const Json& members = Json::object()) {
    Json data{{"type", type}};
    data.update(members);
    exchange.response.add_event(http::event(to_line(data), type));
}

http::BlockEvents begin_stream(const Exchange& exchange, const Json& message) {
    const auto failure = [](const RequestError& error) {
        return http::event(error_json(error), "error");
    };
    exchange.response.begin_events(
        exchange.service.limits().http_ping,
        {.failure = failure, .ping = "event: ping\ndata: {\"type\":\"ping\"}\n\n"});
    send_event(exchange, "message_start", {{"message", message}});
    return {[&](const Block& block) {
                send_event(exchange, "content_block_start",
                           {{"index", block.index}, {"content_block", block_json(block)}});
            },
            [&](const Block& block, const std::string& text) {
                send_event(exchange, "content_block_delta",
                           {{"index", block.index}, {"delta", delta_json(block.kind, text)}});
            },
            [&](const Block& block, bool /*is_cut_short*/) {
                send_event(exchange, "content_block_stop", {{"index", block.index}});
            }};
}

void answer_message(const Exchange& exchange) {
    const bool asks_for_caching =
        exchange.request.body.find(R"("cache_control")") != std::string::npos;
    Body body;
    http::read_body(exchange, message_fields(body));
    const bool streams = body.request.stream;
    Generation generation =
        exchange.service.generate(std::move(body.request), exchange.handle, exchange.yield);
    const auto usage = [&] { return usage_json(exchange.handle.usage(), asks_for_caching); };

    Json message{{"id", random_id("msg", '_')},
                 {"type", "message"},
                 {"role", "assistant"},
                 {"content", Json::array()},
                 {"stop_reason", nullptr},
                 {"stop_sequence", nullptr},
                 {"usage", usage()},
                 {"seed", generation.summary().prompts.front().seed}};
    openai::add_provenance(message, generation.summary());
    const http::BlockEvents events =
        streams ? begin_stream(exchange, message) : http::BlockEvents();
    const http::BlockReply reply =
        collect_blocks(generation, streams ? &events : nullptr, exchange.yield);
    if (streams) {
        send_event(exchange, "message_delta", {{"delta", ending_json(reply)}, {"usage", usage()}});
        send_event(exchange, "message_stop");
        return exchange.response.end();
    }
    for (const Block& block : reply.blocks) message["content"].push_back(block_json(block));
    message.update(ending_json(reply));
    message["usage"] = usage();
    exchange.response.send_json(message);
}

void answer_count(const Exchange& exchange) {
    Body body;
    http::read_body(exchange, count_fields(body));
    exchange.response.send_json(
        {{"input_tokens", exchange.service.count_prompt(std::move(body.request), exchange.handle,
                                                        exchange.yield)}});
}

}  // namespace

http::Routes routes() {
    using enum http::Route::Access;
    return {
        {"POST", "/v1/messages", "messages", keyed, answer_message, error_json},
        {"POST", "/v1/messages/count_tokens", "tokenize", keyed, answer_count, error_json},
    };
}

}  // namespace coild::daemon::anthropic
