// The bodies of HTTP requests. Their fields are the service's own, as far as OpenAI's names allow.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/protocols/http/exchange.h"
#include "daemon/service/request.h"

namespace coild::daemon::http {

struct Body {
    std::string model;  ///< Empty means the served one.
};

/// Fills `body` through `fields`, and ignores members that are none of them: routers add their own.
/// Frees the request's text. Throws RequestError.
void read_body(const Exchange& exchange, const Fields& fields, const Body& body);

/// Throws RequestError unless `name` is the served one.
void check_model(const Service& service, std::string_view name);

Field model_field(Body& body);

/// A copy of the field called `name`, which must be there.
Field pick(const Fields& fields, std::string_view name);

Field renamed(Field field, std::string_view name);

/// One of OpenAI's fields that coild does not implement. It takes only the values in `neutral`, a
/// list in JSON of those that ask for nothing.
Field unsupported(std::string_view name, std::string_view neutral = "[]");

/// A string, a list of token ids, or a list of either.
Type<std::vector<Phrase>> phrase_batch();

}  // namespace coild::daemon::http
