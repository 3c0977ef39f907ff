// POST /api/chat and /api/generate
#pragma once

#include "daemon/protocols/ollama/body.h"

namespace coild::daemon::ollama {

struct Body {
    GenerateRequest request;
    bool logprobs = false;

    // For /api/generate.
    std::string prompt, system;
    bool raw = false;
};

Fields chat_fields(Body& body);
Fields generate_fields(Body& body);

void answer_chat(const Exchange& exchange);
void answer_generate(const Exchange& exchange);

}  // namespace coild::daemon::ollama
