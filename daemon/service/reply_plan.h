// Decides how a request's replies are steered on the device, and how they are read.
#pragma once

#include <memory>
#include <optional>

#include "daemon/service/chat.h"
#include "daemon/service/request.h"

namespace coild::daemon {

/// Adds the tools to the conversation, unless no calls are allowed. Throws RequestError.
void offer_tools(model::Conversation& conversation, const ToolOptions& tools);

/// Settles what the request's options mean for one another, before its prompts are tokenized.
/// Throws RequestError.
void prepare(GenerateRequest& request, const model::Tokenizer& tokenizer);

struct ReplyPlan {
    std::shared_ptr<const model::ReplyRules> rules;  ///< Only for a conversation.
    std::optional<OutputConstraint> constraint;      ///< On all of the output.
    std::optional<std::uint32_t> thought_budget;
};

/// `prompt` is the prepared request's first.
ReplyPlan plan_reply(const GenerateRequest& request, std::span<const Token> prompt,
                     const Chat& chat, const model::Tokenizer& tokenizer);

}  // namespace coild::daemon
