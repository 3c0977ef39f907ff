#pragma once

#include "daemon/protocols/http/route.h"

namespace coild::daemon::site {

/// coild's own routes: health, status, metrics, the OpenAPI document and the web page.
http::Routes routes();

}  // namespace coild::daemon::site
