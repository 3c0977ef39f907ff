#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/field.h"
#include "model/chat/call_syntax.h"
#include "model/chat/chat_template.h"

namespace coild::daemon {

/// `messages` in OpenAI's shape, and the options that go to the template with them.
Fields fields_of(model::Conversation& conversation);

/// The model's chat template, or else the reason why it cannot chat.
class Chat {
public:
    /// Takes the template in `file`, or the model's own if that is empty. A model whose own is
    /// missing or unreadable is still served; a bad `file` throws std::runtime_error.
    Chat(const model::Model& model, const std::filesystem::path& file);

    bool available() const { return template_.has_value(); }

    /// Throws RequestError if the template has no tools.
    const model::CallSyntax& call_syntax() const;

    /// Safe to call from any thread. Throws RequestError.
    std::vector<model::Token> encode(const model::Conversation& conversation) const;

    /// Gives nothing where encode() would take long or throw.
    std::optional<std::vector<model::Token>> encode_if_quick(
        const model::Conversation& conversation) const;

private:
    std::optional<model::ChatTemplate> template_;
    model::ArgumentForm argument_form_ = model::ArgumentForm::object;
    std::optional<model::CallSyntax> call_syntax_;
    std::string problem_;  ///< Why the first of these that is missing is so.
};

/// A measure of the work of encoding it.
std::size_t bytes_of(const model::Conversation& conversation);

}  // namespace coild::daemon
