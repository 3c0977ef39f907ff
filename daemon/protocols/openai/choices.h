// What completions and chat share: everything but the prompt and the members of a choice.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "daemon/protocols/openai/body.h"

namespace coild::daemon::openai {

struct ChoicesBody {
    GenerateRequest request;
    bool include_usage = false;
};

/// The model, and the options for sampling and streaming. Prompts, tools and log-probabilities are
/// left to each route. `options` is fields_of(body.request).
Fields choices_fields(ChoicesBody& body, const Fields& options);

struct ChoiceFormat {
    std::string_view id_prefix;
    std::string_view object;
    /// Adds a choice's members other than `index` and `finish_reason`. It may run on a worker.
    std::function<void(Json& choice, const Piece&, const Summary&)> fill;
};

/// Runs the request, and sends its choices as a stream or as one response. Throws RequestError.
void answer_choices(const Exchange& exchange, ChoicesBody body, const ChoiceFormat& format);

/// A token's text or, if that is not UTF-8 by itself, its bytes in OpenAI's form: bytes:\xf0\x9f.
std::string token_text(std::string_view bytes);

}  // namespace coild::daemon::openai
