// How a RequestError looks over HTTP.
#pragma once

#include <string>

#include "daemon/schema/error.h"

namespace coild::daemon::http {

unsigned status_of(ErrorCode code);

/// Gives the body of an error response.
using ErrorFormat = std::string (*)(const RequestError& error);

/// OpenAI's format, which is also that of every route that has none of its own.
std::string error_json(const RequestError& error);

}  // namespace coild::daemon::http
