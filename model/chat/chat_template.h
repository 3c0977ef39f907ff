#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer/token.h"

namespace coild::model {

struct Model;

inline constexpr std::size_t max_template_bytes = 1 << 20;

struct Message {
    std::string role;
    std::string content;
    std::string extra;  ///< Empty, or a JSON object of more members, such as "tool_calls".
};

struct Conversation {
    std::vector<Message> messages;
    std::string tools;      ///< Empty, or a JSON list.
    std::string variables;  ///< Empty, or a JSON object, such as {"enable_thinking": false}.
    bool add_generation_prompt = true;
};

/// Turns a conversation into a prompt, as `apply_chat_template` in `transformers` does. Copies are
/// cheap, need nothing of the model afterwards, and are safe to use from several threads.
class ChatTemplate {
public:
    /// The model's own. Throws std::runtime_error if it has none, or one that coild cannot read.
    explicit ChatTemplate(const Model& model);

    /// Another template for the model. `name` stands for it in errors.
    ChatTemplate(const Model& model, std::string_view source, const std::string& name);

    /// The whole prompt, start token included. A special token that the conversation spells stays
    /// text. Throws std::invalid_argument if the template refuses the conversation, fails on it or
    /// passes a limit.
    std::vector<Token> encode(const Conversation& conversation) const;

    /// The same for a short conversation on a thread that must not be held up. It gives up early,
    /// and returns nothing, if the template does much work or writes a long prompt.
    std::optional<std::vector<Token>> encode_if_quick(const Conversation& conversation) const;

    /// The text of the prompt, which no longer shows who wrote what.
    std::string render(const Conversation& conversation) const;

private:
    struct Parts;
    std::shared_ptr<const Parts> parts_;
};

}  // namespace coild::model
