// POST /v1/chat/completions
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/protocols/openai/choices.h"

namespace coild::daemon::openai {

struct ChatBody : ChoicesBody {
    std::optional<std::uint32_t> max_completion_tokens;
    bool logprobs = false;
};

Fields chat_fields(ChatBody& body);

void answer_chat(const Exchange& exchange);

}  // namespace coild::daemon::openai
