// The tokenizer's routes, in vLLM's shapes.
#pragma once

#include "daemon/protocols/openai/options.h"

namespace coild::daemon::http {

struct TokenizeBody : Body {
    TokenizeRequest request;
    bool add_special_tokens = true;
};

struct DetokenizeBody : Body {
    DetokenizeRequest request;
};

Fields tokenize_fields(TokenizeBody& body);
Fields detokenize_fields(DetokenizeBody& body);

void answer_tokenize(const Exchange& exchange);
void answer_detokenize(const Exchange& exchange);
void answer_tokenizer_info(const Exchange& exchange);

}  // namespace coild::daemon::http
