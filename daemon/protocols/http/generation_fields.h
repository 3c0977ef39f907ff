// The options for generating that all the APIs share: the service's own, the spellings that vLLM
// and llama.cpp have for them, and refusals of what else would change a result there.
// `options` is always fields_of(request), which is slow enough to build only once for a request.
#pragma once

#include "daemon/schema/field.h"
#include "daemon/service/request.h"

namespace coild::daemon::http {

/// For sampling, stopping and constraining. Prompts, tools, log-probabilities, `n` and `stream` are
/// left to each route.
Fields generation_fields(GenerateRequest& request, const Fields& options);

/// For the chat template and for thoughts, without `messages`.
Fields conversation_fields(GenerateRequest& request, const Fields& options);

/// Anthropic's `thinking`, which other servers take in the chat API too. An effort that is read
/// before it stays.
Field thinking_field(GenerateRequest& request, const Fields& options);

/// For the most tokens to generate, where a negative number is no limit.
Field max_tokens_field(std::string_view name, GenerateRequest& request, std::string_view help);

}  // namespace coild::daemon::http
