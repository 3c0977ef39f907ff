#include "daemon/protocols/http/errors.h"

#include <nlohmann/json.hpp>

#include "daemon/schema/json.h"

namespace coild::daemon::http {
namespace {

std::string_view error_type(unsigned status) {
    if (status == 401) return "authentication_error";
    if (status == 403) return "permission_error";
    if (status == 429) return "rate_limit_error";
    return status < 500 ? "invalid_request_error" : "server_error";
}

}  // namespace

// Clients retry 408, 429 and 5xx, so bad input must have none of those. A load
// balancer takes 503 to mean that another replica should answer.
unsigned status_of(ErrorCode code) {
    if (code == errors::unauthorized) return 401;
    if (code == errors::forbidden) return 403;
    if (code == errors::not_found) return 404;
    if (code == errors::method_not_allowed) return 405;
    if (code == errors::request_timeout || code == errors::deadline_exceeded) return 408;
    if (code == errors::too_large) return 413;
    if (code == errors::overloaded || code == errors::too_many_connections ||
        code == errors::too_many_requests)
        return 429;
    if (code == errors::headers_too_large) return 431;
    if (code == errors::cancelled) return 499;
    if (code == errors::non_finite || code == errors::device_fault || code == errors::internal ||
        code == errors::load_failed)
        return 500;
    if (code == errors::loading || code == errors::shutting_down) return 503;
    return 400;
}

std::string error_json(const RequestError& error) {
    Json body;
    Json& fields = body["error"];
    fields["message"] = error.what();
    fields["type"] = error_type(status_of(error.code));
    fields["param"] = error.field.empty() ? Json() : Json(error.field);
    fields["code"] = error.code.name;
    return to_line(body);
}

}  // namespace coild::daemon::http
