// What the bodies of all requests and responses share. A request's fields are the service's own, as
// far as OpenAI's names allow.
#pragma once

#include <string_view>

#include "daemon/protocols/http/body.h"
#include "daemon/service/request.h"

namespace coild::daemon::openai {

using http::Exchange;
using http::read_body;
using http::unsupported;

/// Adds the members that say which model and weights computed a response.
void add_provenance(Json& response, const Summary& summary);

/// Sends `response` with a list of `count` items as its member `list_name`. The items are made and
/// sent one at a time, so a long response is never in memory as a whole.
void send_with_list(const Exchange& exchange, const Json& response, std::string_view list_name,
                    std::size_t count, const std::function<std::string(std::size_t)>& item);

}  // namespace coild::daemon::openai
