// GET /api/tags and /api/ps, and POST /api/show
#pragma once

#include "daemon/protocols/ollama/body.h"

namespace coild::daemon::ollama {

Fields show_fields(ModelRequest& request);

void answer_tags(const Exchange& exchange);
void answer_ps(const Exchange& exchange);
void answer_show(const Exchange& exchange);

}  // namespace coild::daemon::ollama
