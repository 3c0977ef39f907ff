#include "daemon/protocols/openai/embeddings.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/schema/types.h"
#include "daemon/service/embedding.h"

namespace coild::daemon::openai {

Fields embeddings_fields(EmbeddingsBody& body) {
    return omit(fields_of(body.request), {"prompt", "prompts"}) +
           Fields{model_field(body.request),
                  required(prompt_list_field("input", body.request, "What to embed")),
                  field("dimensions", body.dimensions, types::integer(1),
                        "Not implemented; it must equal the model's width")};
}

void answer_embeddings(const Exchange& exchange) {
    EmbeddingsBody body;
    const auto model = read_body(exchange, embeddings_fields(body), body.request);
    if (const auto width = model->model().graph.width(); body.dimensions.value_or(width) != width) {
        throw RequestError(
            errors::invalid_request,
            fmt::format(R"("dimensions" is {}, but this model's embeddings have {}. Leave it out.)",
                        *body.dimensions, width),
            "dimensions");
    }
    const Summary summary = exchange.service.embed(body.request, exchange.handle, exchange.yield);

    Json response;
    response["object"] = "list";
    add_provenance(response, summary);
    response["usage"]["prompt_tokens"] = summary.usage.prompt_tokens;
    response["usage"]["total_tokens"] = summary.usage.prompt_tokens;
    send_with_list(exchange, response, "data", summary.prompts.size(), [&](std::size_t index) {
        const std::vector<float>& embedding = summary.prompts[index].embedding;
        const auto write = [&] {
            Json item;
            item["object"] = "embedding";
            item["index"] = index;
            item["embedding"] = embedding_json(embedding, body.request.encoding_format);
            return to_line(item);
        };
        return exchange.service.jobs().write_json(embedding.size(), write, exchange.yield);
    });
}

}  // namespace coild::daemon::openai
