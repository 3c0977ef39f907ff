#pragma once

#include "daemon/server/protocol.h"

namespace coild::daemon {

/// HTTP/1.1 with OpenAI's API. docs/http.md is its manual, and routes.cpp its table of contents.
Protocol http_protocol();

}  // namespace coild::daemon
