// The tokenizer's routes, in vLLM's shapes.
#pragma once

#include "daemon/protocols/openai/body.h"

namespace coild::daemon::openai {

Fields tokenize_fields(TokenizeRequest& request);
Fields detokenize_fields(DetokenizeRequest& request);

void answer_tokenize(const Exchange& exchange);
void answer_detokenize(const Exchange& exchange);
void answer_tokenizer_info(const Exchange& exchange);

}  // namespace coild::daemon::openai
