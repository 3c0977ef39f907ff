#include "daemon/protocols/openai/embeddings.h"

#include <nlohmann/json.hpp>

#include "daemon/schema/types.h"
#include "daemon/service/embedding.h"
#include "daemon/service/ranking.h"

namespace coild::daemon::openai {

Fields embeddings_fields(EmbedRequest& request) {
    return omit(fields_of(request), {"prompt", "prompts"}) +
           Fields{model_field(request),
                  required(prompt_list_field("input", request, "What to embed")),
                  field("add_special_tokens", request.adds_special_tokens, types::boolean(),
                        "Add what a prompt gets, such as a start token; true by default"),
                  unsupported("truncation_side", R"(["right"])"),
                  unsupported("embed_dtype", R"(["float32"])"),
                  unsupported("endianness", R"(["native","little"])"),
                  unsupported("embd_normalize")};
}

Fields rerank_fields(RerankRequest& request) {
    return fields_of(request) + Fields{model_field(request), unsupported("max_tokens_per_doc"),
                                       unsupported("max_chunks_per_doc"),
                                       unsupported("rank_fields", R"([["text"]])")};
}

void answer_embeddings(const Exchange& exchange) {
    EmbedRequest request;
    read_body(exchange, embeddings_fields(request));
    const Summary summary = exchange.service.embed(request, exchange.handle, exchange.yield);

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
            item["embedding"] = embedding_json(embedding, request.encoding_format);
            return to_line(item);
        };
        return exchange.service.jobs().write_json(embedding.size(), write, exchange.yield);
    });
}

void answer_rerank(const Exchange& exchange) {
    RerankRequest request;
    read_body(exchange, rerank_fields(request));
    const Summary summary = exchange.service.rerank(request, exchange.handle, exchange.yield);

    Json response;
    add_provenance(response, summary);
    response["usage"]["total_tokens"] = summary.usage.prompt_tokens;
    const Json results = ranking_json(request, summary);
    send_with_list(exchange, response, "results", results.size(),
                   [&](std::size_t index) { return to_line(results[index]); });
}

}  // namespace coild::daemon::openai
