#pragma once

#include "daemon/protocols/http/route.h"

namespace coild::daemon::ollama {

/// Ollama's API, without the routes that manage models. docs/apis.md is the manual.
http::Routes routes();

}  // namespace coild::daemon::ollama
