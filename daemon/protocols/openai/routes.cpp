#include "daemon/protocols/openai/routes.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/openai/chat.h"
#include "daemon/protocols/openai/completions.h"
#include "daemon/protocols/openai/embeddings.h"
#include "daemon/protocols/openai/tokenizer.h"

namespace coild::daemon::openai {
namespace {

/// `root`, `parent` and `max_model_len` are vLLM's additions, which load generators read.
Json model_json(const NamedModel& named) {
    const ModelEntry& entry = *named.entry;
    Json json;
    json["id"] = named.name;
    json["object"] = "model";
    json["created"] = std::chrono::system_clock::to_time_t(entry.known_since);
    json["owned_by"] = "coild";
    json["root"] = named.name;
    if (named.adapter != 0) json["parent"] = entry.name;
    if (entry.loaded) json["max_model_len"] = entry.loaded->engine().context;
    return json;
}

void answer_models(const Exchange& exchange) {
    ModelCatalog& catalog = exchange.service.models().catalog();
    catalog.refresh();
    Json list{{"object", "list"}, {"data", Json::array()}};
    for (const NamedModel& named : catalog.all()) list["data"].push_back(model_json(named));
    exchange.response.send_json(list);
}

void answer_model(const Exchange& exchange) {
    constexpr std::string_view prefix = "/v1/models/";
    const std::string name = exchange.request.path.substr(prefix.size());
    if (name.empty()) throw RequestError(errors::not_found, "The path names no model.", "model");
    const NamedModel named = exchange.service.models().catalog().find(name);
    exchange.response.send_json(model_json(named));
}

}  // namespace

http::Routes routes() {
    using enum http::Route::Access;
    return {
        {"POST", "/v1/completions", "completions", keyed, answer_completions},
        {"POST", "/v1/chat/completions", "chat", keyed, answer_chat},
        {"POST", "/v1/embeddings", "embeddings", keyed, answer_embeddings},
        {"POST", "/v1/rerank", "rerank", keyed, answer_rerank},
        {"POST", "/v2/rerank", "rerank", keyed, answer_rerank},  // Where Cohere's client asks.
        {"GET", "/v1/models", "models", keyed, answer_models},
        {"GET", "/v1/models/*", "models", keyed, answer_model},
        {"POST", "/tokenize", "tokenize", keyed, answer_tokenize},
        {"POST", "/detokenize", "detokenize", keyed, answer_detokenize},
        {"GET", "/tokenizer_info", "tokenizer_info", keyed, answer_tokenizer_info},
    };
}

}  // namespace coild::daemon::openai
