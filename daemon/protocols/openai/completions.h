// POST /v1/completions
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/protocols/openai/choices.h"

namespace coild::daemon::openai {

struct CompletionsBody : ChoicesBody {
    bool echo = false;
    std::optional<std::uint32_t> best_of;
};

Fields completions_fields(CompletionsBody& body);

void answer_completions(const Exchange& exchange);

}  // namespace coild::daemon::openai
