#pragma once

#include <span>

#include "model/chat/chat_template.h"
#include "model/chat/reply_rules.h"
#include "model/chat/tool_support.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {

/// A chat template, with what it shows of how its model thinks and calls tools. It is safe to use
/// from several threads.
class ChatFormat {
public:
    ChatFormat(ChatTemplate chat, const Model& model);

    const ChatTemplate& chat_template() const { return template_; }
    const CallSyntax& call_syntax() const { return tools_.syntax; }

    /// It is absent if neither the template nor the tokenizer knows of thoughts.
    const std::optional<ThoughtSyntax>& thought_syntax() const { return thought_; }

    /// As ChatTemplate's, for any conversation in OpenAI's shape.
    std::vector<Token> encode(const Conversation& conversation) const;
    std::optional<std::vector<Token>> encode_if_quick(const Conversation& conversation) const;

    /// The rules for a free reply to `prompt`, which was made from `conversation`.
    ReplyRules reply_rules(const Conversation& conversation, std::span<const Token> prompt) const;

private:
    Conversation with_known_effort(Conversation conversation) const;

    ChatTemplate template_;
    Tokenizer tokenizer_;
    ToolSupport tools_;
    std::optional<ThoughtSyntax> thought_;
};

}  // namespace coild::model
