#include "daemon/protocols/site/openapi.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/protocols/anthropic/request.h"
#include "daemon/protocols/ollama/embed.h"
#include "daemon/protocols/ollama/generate.h"
#include "daemon/protocols/ollama/models.h"
#include "daemon/protocols/openai/chat.h"
#include "daemon/protocols/openai/completions.h"
#include "daemon/protocols/openai/embeddings.h"
#include "daemon/protocols/openai/tokenizer.h"
#include "daemon/protocols/responses/request.h"
#include "daemon/protocols/site/assets.h"

namespace coild::daemon::site {
namespace {

Json property_schema(const Field& field) {
    const bool takes_null = !field.required && field.schema != R"({"type":"null"})";
    Json schema =
        Json::parse(takes_null ? fmt::format(R"({{"anyOf":[{},{{"type":"null"}}]}})", field.schema)
                               : field.schema);
    schema["description"] = fmt::format("{}. It must be {}.", field.help, field.expects);
    return schema;
}

template <class RequestBody>
Json body_schema(Fields (*fields_of_body)(RequestBody&)) {
    RequestBody body;
    Json schema;
    schema["type"] = "object";
    for (const Field& field : fields_of_body(body)) {
        const std::string name(field.name);
        schema["properties"][name] = property_schema(field);
        if (field.required) schema["required"].push_back(name);
    }
    return schema;
}

std::string make_openapi_document() {
    Json document = Json::parse(assets::openapi_json);
    document["info"]["version"] = COILD_VERSION;
    Json& schemas = document["components"]["schemas"];
    schemas["CompletionRequest"] = body_schema(openai::completions_fields);
    schemas["ChatRequest"] = body_schema(openai::chat_fields);
    schemas["EmbeddingRequest"] = body_schema(openai::embeddings_fields);
    schemas["RerankRequest"] = body_schema(openai::rerank_fields);
    schemas["TokenizeRequest"] = body_schema(openai::tokenize_fields);
    schemas["DetokenizeRequest"] = body_schema(openai::detokenize_fields);
    schemas["ResponseRequest"] = body_schema(responses::fields_of);
    schemas["MessageRequest"] = body_schema(anthropic::message_fields);
    schemas["CountTokensRequest"] = body_schema(anthropic::count_fields);
    schemas["OllamaChatRequest"] = body_schema(ollama::chat_fields);
    schemas["OllamaGenerateRequest"] = body_schema(ollama::generate_fields);
    schemas["OllamaEmbedRequest"] = body_schema(ollama::embed_fields);
    schemas["OllamaEmbeddingsRequest"] = body_schema(ollama::one_embedding_fields);
    schemas["OllamaShowRequest"] = body_schema(ollama::show_fields);
    return document.dump(1);
}

}  // namespace

const std::string& openapi_document() {
    static const std::string document = make_openapi_document();
    return document;
}

}  // namespace coild::daemon::site
