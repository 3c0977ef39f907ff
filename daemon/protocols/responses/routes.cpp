#include "daemon/protocols/responses/routes.h"

#include "daemon/protocols/http/body.h"
#include "daemon/protocols/responses/request.h"
#include "daemon/protocols/responses/writer.h"

namespace coild::daemon::responses {
namespace {

using http::Exchange;

/// Returns the size of the conversation, roughly.
std::size_t read(const Exchange& exchange, Body& body) {
    Service& service = exchange.service;
    const std::size_t body_bytes = exchange.request.body.size();
    http::read_body(exchange, fields_of(body));
    // Even a short request may refer to much that is stored.
    const auto resolve = [&] { resolve_input(body, service.responses()); };
    std::size_t bytes = body_bytes;
    if (const auto& previous = body.previous_response_id)
        bytes += service.responses().find(*previous, "previous_response_id")->history.size();
    service.jobs().run_on_worker(bytes, resolve, exchange.yield, &exchange.handle);
    return body_bytes + bytes_of(body.request.conversation);
}

void answer_response(const Exchange& exchange) {
    Service& service = exchange.service;
    Body body;
    const std::size_t input_bytes = read(exchange, body);
    const bool streams = body.request.stream;
    Generation generation =
        service.generate(std::move(body.request), exchange.handle, exchange.yield);
    Writer writer(exchange, std::move(body.echoed), generation.summary());
    const http::BlockEvents events = streams ? writer.begin_stream() : http::BlockEvents();
    const Json response =
        writer.finished(collect_blocks(generation, streams ? &events : nullptr, exchange.yield));

    // It is stored before the client hears of its end, so the next request can follow it.
    std::string text;
    const auto write = [&, sender = exchange.handle.sender(),
                        max_bytes = service.limits().http_store_bytes] {
        text = to_line(response);
        if (!body.store) return;
        for (const Json& item : response.at("output")) body.input.push_back(item);
        service.responses().add({writer.id(), text, to_line(body.input), sender}, max_bytes);
    };
    service.jobs().run(input_bytes, write, exchange.yield);
    streams ? writer.end_stream(response) : exchange.response.send(http::json_type, text);
}

void answer_input_tokens(const Exchange& exchange) {
    Body body;
    read(exchange, body);
    const std::size_t count =
        exchange.service.count_prompt(std::move(body.request), exchange.handle, exchange.yield);
    exchange.response.send_json({{"object", "response.input_tokens"}, {"input_tokens", count}});
}

ResponseStore::Pointer named_response(const Exchange& exchange) {
    constexpr std::string_view prefix = "/v1/responses/";
    return exchange.service.responses().find(exchange.request.path.substr(prefix.size()), "");
}

void answer_stored(const Exchange& exchange) {
    exchange.response.send(http::json_type, named_response(exchange)->response);
}

void answer_delete(const Exchange& exchange) {
    const std::string id = named_response(exchange)->id;
    exchange.service.responses().remove(id);
    exchange.response.send_json({{"id", id}, {"object", "response"}, {"deleted", true}});
}

}  // namespace

http::Routes routes() {
    using enum http::Route::Access;
    return {
        {"POST", "/v1/responses", "responses", keyed, answer_response},
        {"POST", "/v1/responses/input_tokens", "tokenize", keyed, answer_input_tokens},
        {"GET", "/v1/responses/*", "stored_response", keyed, answer_stored},
        {"DELETE", "/v1/responses/*", "stored_response", keyed, answer_delete},
    };
}

}  // namespace coild::daemon::responses
