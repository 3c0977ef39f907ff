#pragma once

#include "daemon/protocols/http/route.h"

namespace coild::daemon::responses {

/// OpenAI's Responses API. docs/apis.md is the manual.
http::Routes routes();

}  // namespace coild::daemon::responses
