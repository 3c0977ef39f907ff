// POST /v1/chat/completions
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/protocols/openai/choices.h"
#include "daemon/protocols/openai/tools.h"

namespace coild::daemon::http {

struct ChatBody : ChoicesBody {
    std::optional<std::uint32_t> max_completion_tokens;
    bool logprobs = false;
    ToolOptions tools;
};

Fields chat_fields(ChatBody& body);

void answer_chat(const Exchange& exchange);

}  // namespace coild::daemon::http
