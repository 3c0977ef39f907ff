#include "daemon/protocols/http/route.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/protocols/http/origin.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::http {
namespace {

constexpr Route preflight{"OPTIONS", "*", "preflight", Route::Access::open, answer_preflight};

bool has_path(const Route& route, std::string_view path) {
    if (!route.path.ends_with('*')) return path == route.path;
    return path.starts_with(route.path.substr(0, route.path.size() - 1));
}

}  // namespace

const Route& find_route(const Routes& routes, const Exchange& exchange) {
    check_origin(exchange);
    const Request& request = exchange.request;
    const auto route = std::ranges::find_if(
        routes, [&](const Route& each) { return has_path(each, request.path); });
    if (route == routes.end()) {
        throw RequestError(errors::not_found,
                           fmt::format("There is no route {}. /openapi.json lists the routes.",
                                       quote(request.path)));
    }
    const bool is_get = route->method == "GET";
    if (request.method == route->method || (is_get && request.method == "HEAD")) return *route;
    exchange.response.add_header("Allow", is_get ? "GET, HEAD, OPTIONS" : "POST, OPTIONS");
    if (request.method == preflight.method) return preflight;
    throw RequestError(errors::method_not_allowed,
                       fmt::format("{} takes {}, not {}.", quote(request.path), route->method,
                                   quote(request.method)));
}

void check_key(const Route& route, const Exchange& exchange) {
    if (route.access == Route::Access::open) return;
    constexpr std::string_view scheme = "bearer ";
    std::string_view key = exchange.request.header("authorization");
    key = lower_case(key).starts_with(scheme) ? key.substr(scheme.size()) : "";
    key.remove_prefix(std::min(key.find_first_not_of(' '), key.size()));
    exchange.service.authorise(key);
}

}  // namespace coild::daemon::http
