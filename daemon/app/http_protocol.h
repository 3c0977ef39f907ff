#pragma once

#include "daemon/server/protocol.h"

namespace coild::daemon {

/// HTTP with the routes of all the APIs.
Protocol http_protocol();

}  // namespace coild::daemon
