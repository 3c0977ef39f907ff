// What completions and chat share: everything but the prompt and the shape of a choice.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/protocols/openai/options.h"
#include "daemon/schema/json_writer.h"

namespace coild::daemon::http {

struct ChoicesBody : Body {
    GenerateRequest options;
    /// Each in turn is the prompt of `options`. A conversation there stands in for this first one.
    std::vector<Phrase> prompts{Phrase()};
    bool include_usage = false;
};

/// The model, the sampling options and those of streams; nothing about prompts or logprobs.
Fields choices_fields(ChoicesBody& body);

/// A choice's news, or the whole choice if the request is not streamed.
struct ChoicePiece {
    const Piece& piece;
    const Summary& summary;
    std::size_t prompt;  ///< Its index in the batch.
    std::size_t index;   ///< The choice's, among those of all prompts.
    bool is_first;
};

struct ChoiceFormat {
    std::string_view id_prefix;
    std::string_view object;
    /// Adds a choice's members other than `index` and `finish_reason`. It may run on the worker.
    std::function<void(JsonWriter&, const ChoicePiece&)> write;
    /// The `finish_reason` of a choice that has stopped, asked once its last piece is written.
    std::function<std::string_view(std::size_t index)> stop_reason = [](std::size_t) {
        return "stop";
    };
};

/// Generates, and answers as a stream or whole. Throws RequestError.
void answer_choices(const Exchange& exchange, const ChoicesBody& body, const ChoiceFormat& format);

std::string random_id(std::string_view prefix);

/// A token's text or, if that is not UTF-8 by itself, its bytes in OpenAI's form: bytes:\xf0\x9f.
std::string spell(std::string_view bytes);

}  // namespace coild::daemon::http
