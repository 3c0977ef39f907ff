// POST /v1/embeddings
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/protocols/openai/options.h"

namespace coild::daemon::http {

struct EmbeddingsBody : Body {
    EmbedRequest options;
    std::vector<Phrase> inputs;
    std::optional<std::uint32_t> dimensions;
};

Fields embeddings_fields(EmbeddingsBody& body);

void answer_embeddings(const Exchange& exchange);

}  // namespace coild::daemon::http
