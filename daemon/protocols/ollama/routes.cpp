#include "daemon/protocols/ollama/routes.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/ollama/embed.h"
#include "daemon/protocols/ollama/generate.h"
#include "daemon/protocols/ollama/models.h"

namespace coild::daemon::ollama {
namespace {

/// Clients compare the version with those in which Ollama gained features, so it is the one whose
/// API this follows.
void answer_version(const http::Exchange& exchange) {
    exchange.response.send_json({{"version", "0.12.11"}, {"coild_version", COILD_VERSION}});
}

}  // namespace

http::Routes routes() {
    using enum http::Route::Access;
    return {
        {"POST", "/api/chat", "ollama_chat", keyed, answer_chat, error_json},
        {"POST", "/api/generate", "ollama_generate", keyed, answer_generate, error_json},
        {"POST", "/api/embed", "embeddings", keyed, answer_embed, error_json},
        {"POST", "/api/embeddings", "embeddings", keyed, answer_one_embedding, error_json},
        {"GET", "/api/tags", "models", keyed, answer_tags, error_json},
        {"GET", "/api/ps", "models", keyed, answer_ps, error_json},
        {"POST", "/api/show", "models", keyed, answer_show, error_json},
        {"GET", "/api/version", "version", keyed, answer_version, error_json},
    };
}

}  // namespace coild::daemon::ollama
