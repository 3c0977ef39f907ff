#include "daemon/protocols/openai/embeddings.h"

#include <fmt/core.h>

#include "daemon/protocols/openai/batch.h"
#include "daemon/schema/types.h"
#include "daemon/service/embedding.h"

namespace coild::daemon::http {

Fields embeddings_fields(EmbeddingsBody& body) {
    return omit(fields_of(body.options), {"prompt"}) +
           Fields{model_field(body),
                  required(field("input", body.inputs, phrase_batch(), "What to embed")),
                  field("dimensions", body.dimensions, types::integer(1),
                        "Not implemented; it must equal the model's width")};
}

void answer_embeddings(const Exchange& exchange) {
    Service& service = exchange.service;
    EmbeddingsBody body;
    read_body(exchange, embeddings_fields(body), body);
    if (const auto width = service.model().network.shape.width;
        body.dimensions.value_or(width) != width) {
        throw RequestError(
            errors::invalid_request,
            fmt::format(R"("dimensions" is {}, but this model's embeddings have {}. Leave it out.)",
                        *body.dimensions, width),
            "dimensions");
    }
    const Batch batch =
        start_batch(exchange, "input", std::move(body.inputs), 1, [&](Phrase input) {
            body.options.prompt = std::move(input);
            return service.embed(body.options, exchange.call, exchange.yield);
        });
    // Nothing is sent until all have succeeded, so that a failure still has its status.
    for (const auto& generation : batch) generation->result(exchange.yield);

    Response& response = exchange.response;
    response.add_json(R"({"object":"list","data":[)");
    for (std::size_t index = 0; index < batch.size(); ++index) {
        JsonWriter json;
        json.open('{').member("object", "embedding").member("index", index).key("embedding");
        write_embedding(json, batch[index]->summary().embedding, body.options.encoding_format);
        if (index > 0) response.add_json(",");
        response.add_json(json.close('}').take());
    }
    const std::uint64_t tokens = exchange.call.usage().prompt_tokens;
    JsonWriter json;
    write_source(json.close(']'), service, batch);
    json.key("usage").open('{');
    json.member("prompt_tokens", tokens).member("total_tokens", tokens);
    response.add_json(json.close('}').close('}').take());
    response.end();
}

}  // namespace coild::daemon::http
