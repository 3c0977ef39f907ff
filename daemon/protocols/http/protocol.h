#pragma once

#include "daemon/protocols/http/route.h"
#include "daemon/server/protocol.h"

namespace coild::daemon::http {

/// HTTP/1.1 with these routes. This folder is only the transport: each API is a folder beside it
/// that provides routes.
Protocol protocol(Routes routes);

}  // namespace coild::daemon::http
