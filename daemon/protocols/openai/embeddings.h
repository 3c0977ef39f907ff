// POST /v1/embeddings and /v1/rerank
#pragma once

#include "daemon/protocols/openai/body.h"

namespace coild::daemon::openai {

Fields embeddings_fields(EmbedRequest& request);
Fields rerank_fields(RerankRequest& request);

void answer_embeddings(const Exchange& exchange);
void answer_rerank(const Exchange& exchange);

}  // namespace coild::daemon::openai
