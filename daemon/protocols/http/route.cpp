#include "daemon/protocols/http/route.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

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
    std::vector<std::string_view> methods;
    for (const Route& route : routes) {
        if (!has_path(route, request.path)) continue;
        exchange.response.set_error_format(route.error_format);
        if (request.method == route.method || (route.method == "GET" && request.method == "HEAD"))
            return route;
        methods.push_back(route.method);
    }
    if (methods.empty()) {
        throw RequestError(errors::not_found,
                           fmt::format("There is no route {}. /openapi.json lists the routes.",
                                       quote(request.path)));
    }
    const bool has_get = std::ranges::count(methods, "GET") > 0;
    exchange.response.add_header(
        "Allow", fmt::format("{}{}, OPTIONS", fmt::join(methods, ", "), has_get ? ", HEAD" : ""));
    if (request.method == preflight.method) return preflight;
    throw RequestError(errors::method_not_allowed,
                       fmt::format("{} takes {}, not {}.", quote(request.path),
                                   fmt::join(methods, " or "), quote(request.method)));
}

void check_key(const Route& route, const Exchange& exchange) {
    if (route.access == Route::Access::open) return;
    check_host(exchange);
    constexpr std::string_view scheme = "bearer ";
    std::string_view key = exchange.request.header("authorization");
    key = lower_case(key).starts_with(scheme) ? key.substr(scheme.size()) : "";
    key.remove_prefix(std::min(key.find_first_not_of(' '), key.size()));
    // Anthropic's clients send the key in a header of their own.
    const std::string_view other = exchange.request.header("x-api-key");
    exchange.service.authorise(
        exchange.handle,
        key.empty() || exchange.service.policy().api_keys.contain(other) ? other : key);
}

}  // namespace coild::daemon::http
