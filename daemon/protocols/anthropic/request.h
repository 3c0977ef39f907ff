// Turns a request of Anthropic's Messages API into one of the service's.
#pragma once

#include "daemon/schema/field.h"
#include "daemon/service/request.h"

namespace coild::daemon::anthropic {

struct Body {
    GenerateRequest request;
    std::string system;
};

Fields message_fields(Body& body);

/// The same, but `max_tokens` may be left out.
Fields count_fields(Body& body);

}  // namespace coild::daemon::anthropic
