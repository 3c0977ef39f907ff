#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/chat/conversation.h"
#include "model/tokenizer/token.h"

namespace coild::model {

struct Model;

inline constexpr std::size_t max_template_bytes = 1 << 20;

/// Turns a conversation into a prompt, as `apply_chat_template` in `transformers` does. Copies are
/// cheap, need nothing of the model afterwards, and are safe to use from several threads.
class ChatTemplate {
public:
    /// Uses the model's own template. Throws std::runtime_error if it has none, or one that coild
    /// cannot read.
    explicit ChatTemplate(const Model& model);

    /// Uses `source` in place of the model's template. Errors call it `name`.
    ChatTemplate(const Model& model, std::string_view source, const std::string& name);

    /// Returns the whole prompt, with its start token. A special token that is typed in a message
    /// stays plain text. Throws std::invalid_argument if the template refuses the conversation,
    /// fails on it or exceeds a limit.
    std::vector<Token> encode(const Conversation& conversation) const;

    /// Like `encode`, for a thread that must not be held up. It gives up and returns nothing if the
    /// template does much work or writes a long prompt.
    std::optional<std::vector<Token>> encode_if_quick(const Conversation& conversation) const;

    /// Returns the prompt as plain text. Do not tokenize this, as it has lost the marks on the
    /// untrusted bytes.
    std::string render(const Conversation& conversation) const;

    const std::string& source() const;

private:
    struct Parts;
    std::shared_ptr<const Parts> parts_;
};

}  // namespace coild::model
