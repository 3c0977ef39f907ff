#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/field.h"
#include "model/chat/chat_format.h"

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

    bool available() const { return format_.has_value(); }

    /// Throws RequestError unless it is available.
    const model::ChatFormat& format() const;

    /// Safe to call from any thread. Throws RequestError.
    std::vector<model::Token> encode(const model::Conversation& conversation) const;

    /// Returns nothing if encode() would take long or throw.
    std::optional<std::vector<model::Token>> encode_if_quick(
        const model::Conversation& conversation) const;

private:
    std::optional<model::ChatFormat> format_;
    std::string problem_;  ///< Why there is none.
};

/// Estimates the work of encoding the conversation, as a size of input.
std::size_t bytes_of(const model::Conversation& conversation);

}  // namespace coild::daemon
