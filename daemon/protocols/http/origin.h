// Which web pages may call the daemon from a visitor's browser.
#pragma once

#include "daemon/protocols/http/exchange.h"

namespace coild::daemon::http {

/// Throws RequestError if the request comes from a page that is neither the daemon's own nor in
/// `cors_origins`. Leaving out the CORS headers would not be enough: the browser would hide the
/// response, but the daemon would still do the work.
void check_origin(const Exchange& exchange);

/// Throws RequestError for a request to a keyless daemon under a foreign name. The name's owner
/// may have pointed it at this machine, and a page's GET to its own name has no Origin.
void check_host(const Exchange& exchange);

/// Answers OPTIONS, by which a browser asks what it may send.
void answer_preflight(const Exchange& exchange);

}  // namespace coild::daemon::http
