// What the bodies of all requests and responses share. A request's fields are the service's own, as
// far as OpenAI's names allow.
#pragma once

#include <string_view>

#include "daemon/protocols/http/exchange.h"
#include "daemon/service/request.h"

namespace coild::daemon::openai {

using http::Exchange;

/// Sets `fields` from the request's body, and frees the body. Unknown members are ignored, because
/// routers add their own. Throws RequestError.
void read_body(const Exchange& exchange, const Fields& fields);

/// One of OpenAI's fields that coild does not implement. It accepts only the values that ask for
/// nothing, which `neutral` lists in JSON.
Field unsupported(std::string_view name, std::string_view neutral = "[]");

/// Adds the members that say which model and weights computed a response.
void add_provenance(Json& response, const Summary& summary);

/// Sends `response` with a list of `count` items as its member `list_name`. The items are made and
/// sent one at a time, so a long response is never in memory as a whole.
void send_with_list(const Exchange& exchange, const Json& response, std::string_view list_name,
                    std::size_t count, const std::function<std::string(std::size_t)>& item);

}  // namespace coild::daemon::openai
