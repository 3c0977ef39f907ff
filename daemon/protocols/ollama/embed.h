// POST /api/embed, and the older /api/embeddings
#pragma once

#include "daemon/protocols/ollama/body.h"

namespace coild::daemon::ollama {

Fields embed_fields(EmbedRequest& request);
Fields one_embedding_fields(EmbedRequest& request);

void answer_embed(const Exchange& exchange);
void answer_one_embedding(const Exchange& exchange);

}  // namespace coild::daemon::ollama
