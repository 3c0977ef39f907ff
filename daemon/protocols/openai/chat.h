// POST /v1/chat/completions
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/protocols/openai/choices.h"

namespace coild::daemon::openai {

struct ChatBody : ChoicesBody {
    bool include_reasoning = true;
    bool logprobs = false;
};

Fields chat_fields(ChatBody& body);

/// `logprobs` and `top_logprobs`, and what they give for a piece.
Fields logprob_fields(const Fields& options, bool& wanted);
Json chat_logprobs_json(const Piece& piece, const model::Tokenizer& tokenizer);

/// OpenAI has renamed the system's role, but the models' templates have not.
void rename_developer(model::Conversation& conversation);

void answer_chat(const Exchange& exchange);

}  // namespace coild::daemon::openai
