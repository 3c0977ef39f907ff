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

/// Turns conversations into prompts with a model's chat template. If the model has no usable
/// template, every conversation is refused with the reason.
class Chat {
public:
    /// Takes the template in `file`, or the model's own if `file` is empty. Throws
    /// std::runtime_error for a bad `file`, but not if the model's own template is missing or
    /// unreadable.
    Chat(const model::Model& model, const std::filesystem::path& file);

    bool available() const { return template_.has_value(); }

    /// Throws RequestError if the template has no tools.
    const model::CallSyntax& call_syntax() const;

    /// Safe to call from any thread. Throws RequestError.
    std::vector<model::Token> encode(const model::Conversation& conversation) const;

    /// Returns nothing if encode() would take long or throw.
    std::optional<std::vector<model::Token>> encode_if_quick(
        const model::Conversation& conversation) const;

private:
    std::optional<model::ChatTemplate> template_;
    model::ArgumentForm argument_form_ = model::ArgumentForm::object;
    std::optional<model::CallSyntax> call_syntax_;
    std::string problem_;  ///< Why there is no template, or else why there is no call syntax.
};

/// Estimates the work of encoding the conversation, as a size of input.
std::size_t bytes_of(const model::Conversation& conversation);

}  // namespace coild::daemon
