#pragma once

#include "daemon/protocols/http/route.h"

namespace coild::daemon::anthropic {

/// Anthropic's Messages API. docs/apis.md is the manual.
http::Routes routes();

}  // namespace coild::daemon::anthropic
