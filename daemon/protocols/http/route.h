#pragma once

#include <string_view>
#include <vector>

#include "daemon/protocols/http/exchange.h"

namespace coild::daemon::http {

struct Route {
    enum class Access { open, keyed };

    std::string_view method;
    std::string_view path;  ///< A star at its end matches any text.
    std::string_view op;    ///< Its name in logs and metrics.
    Access access;
    void (*answer)(const Exchange& exchange);  ///< Throws RequestError.
    ErrorFormat error_format = error_json;
};

using Routes = std::vector<Route>;

// These two need only the request's headers, so the body of a refused request is never read. Both
// throw RequestError.

const Route& find_route(const Routes& routes, const Exchange& exchange);

/// Checks the request's key, if the route needs one.
void check_key(const Route& route, const Exchange& exchange);

}  // namespace coild::daemon::http
