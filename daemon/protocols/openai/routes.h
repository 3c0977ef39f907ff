#pragma once

#include "daemon/protocols/http/route.h"

namespace coild::daemon::openai {

/// OpenAI's API, with the tokenizer routes that vLLM adds to it. docs/http.md is the manual.
http::Routes routes();

}  // namespace coild::daemon::openai
