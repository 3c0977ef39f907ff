#include "daemon/protocols/http/origin.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/schema/wording.h"

namespace coild::daemon::http {
namespace {

bool is_own_page(std::string_view origin_text, const Exchange& exchange) {
    const std::optional<Origin> origin = parse_origin(origin_text);
    if (!origin) return false;
    const Request& request = exchange.request;
    // A proxy may have replaced Host, but the browser knows where it sent the request.
    const bool is_same = origin->authority == lower_case(request.header("host")) ||
                         request.header("sec-fetch-site") == "same-origin";
    // The owner of a host name can point it at this machine, and their page then looks like ours.
    // That gains them nothing if they also need a key.
    const bool needs_key = !exchange.service.policy().api_keys.empty();
    return is_same && (needs_key || origin->is_address_or_localhost);
}

std::string_view without_port(std::string_view authority) {
    return authority.substr(0, authority.find(':'));
}

}  // namespace

void check_host(const Exchange& exchange) {
    const Policy& policy = exchange.service.policy();
    if (!policy.api_keys.empty()) return;
    const std::string host = lower_case(exchange.request.header("host"));
    const std::string_view name = without_port(host);
    // A name without a dot, such as a container's, cannot be registered for DNS rebinding.
    if (name.find('.') == std::string_view::npos || name.ends_with(".localhost")) return;
    const std::optional<Origin> parsed = parse_origin("http://" + host);
    const auto is_listed = [&](const std::string& entry) {
        return entry == "*" || lower_case(entry) == name;
    };
    const auto has_pages_there = [&](const std::string& entry) {
        const std::optional<Origin> origin = parse_origin(entry);
        return entry == "*" || (origin && without_port(origin->authority) == name);
    };
    if ((parsed && parsed->is_address_or_localhost) ||
        std::ranges::any_of(policy.allowed_hosts, is_listed) ||
        std::ranges::any_of(policy.cors_origins, has_pages_there))
        return;
    throw RequestError(errors::forbidden,
                       fmt::format("This daemon has no API keys, and does not answer to the name "
                                   "{}. Its operator can add that to allowed_hosts.",
                                   quote(name)));
}

void check_origin(const Exchange& exchange) {
    const std::string_view origin = exchange.request.header("origin");
    if (origin.empty()) return;
    const std::vector<std::string>& origins = exchange.service.policy().cors_origins;
    const auto allowed = std::ranges::find_if(
        origins, [&](const std::string& entry) { return entry == "*" || entry == origin; });
    if (allowed != origins.end()) {
        exchange.response.add_header("Access-Control-Allow-Origin", *allowed);
        exchange.response.add_header("Access-Control-Expose-Headers", "Retry-After");
        exchange.response.add_header("Vary", "Origin");
    } else if (!is_own_page(origin, exchange)) {
        throw RequestError(errors::forbidden,
                           fmt::format("Pages from {} may not call this daemon. Its operator can "
                                       "allow them in cors_origins.",
                                       quote(origin)));
    }
}

void answer_preflight(const Exchange& exchange) {
    Response& response = exchange.response;
    response.add_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
    // The star covers every header but Authorization.
    response.add_header("Access-Control-Allow-Headers", "Authorization, *");
    response.add_header("Access-Control-Max-Age", "600");
    response.send("", "", 204);
}

}  // namespace coild::daemon::http
