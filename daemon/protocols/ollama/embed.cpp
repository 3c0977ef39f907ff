#include "daemon/protocols/ollama/embed.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/openai/body.h"
#include "daemon/service/embedding.h"

namespace coild::daemon::ollama {

Fields embed_fields(EmbedRequest& request) {
    request.truncate = true;
    request.normalize = true;
    return pick_all(fields_of(request), {"truncate", "dimensions", "timeout_ms"}) +
           Fields{model_field(request),
                  required(prompt_list_field("input", request, "What to embed"))};
}

Fields one_embedding_fields(EmbedRequest& request) {
    request.truncate = true;
    return {model_field(request), required(pick(fields_of(request), "prompt"))};
}

void answer_embed(const Exchange& exchange) {
    EmbedRequest request;
    http::read_body(exchange, embed_fields(request));
    const std::string name = resolve_name(request, exchange);
    const Summary summary = exchange.service.embed(request, exchange.handle, exchange.yield);
    const Json response{{"model", name},
                        {"total_duration", nanoseconds(summary.total)},
                        {"prompt_eval_count", summary.usage.prompt_tokens}};
    openai::send_with_list(
        exchange, response, "embeddings", summary.prompts.size(), [&](std::size_t index) {
            const std::vector<float>& embedding = summary.prompts[index].embedding;
            const auto write = [&] { return to_line(embedding_json(embedding, "float")); };
            return exchange.service.jobs().write_json(embedding.size(), write, exchange.yield);
        });
}

void answer_one_embedding(const Exchange& exchange) {
    EmbedRequest request;
    http::read_body(exchange, one_embedding_fields(request));
    resolve_name(request, exchange);
    const Summary summary = exchange.service.embed(request, exchange.handle, exchange.yield);
    exchange.response.send_json(
        {{"embedding", embedding_json(summary.prompts.front().embedding, "float")}});
}

}  // namespace coild::daemon::ollama
