// POST /v1/embeddings
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/protocols/openai/body.h"

namespace coild::daemon::openai {

struct EmbeddingsBody {
    EmbedRequest request;
    std::optional<std::uint32_t> dimensions;
};

Fields embeddings_fields(EmbeddingsBody& body);

void answer_embeddings(const Exchange& exchange);

}  // namespace coild::daemon::openai
