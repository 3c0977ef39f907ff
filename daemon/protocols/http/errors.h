// How a RequestError looks over HTTP.
#pragma once

#include <string>

#include "daemon/schema/error.h"

namespace coild::daemon::http {

unsigned status_of(ErrorCode code);

/// The body of an error response, in OpenAI's shape.
std::string error_json(const RequestError& error);

}  // namespace coild::daemon::http
