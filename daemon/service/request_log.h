#pragma once

#include <string_view>

#include "daemon/service/request_handle.h"

namespace coild::daemon {

/// Logs the end of a request. `error` is null if it succeeded. An error's message may quote the
/// request, so it is left out unless `with_text` is set.
void log_request(std::string_view protocol, std::string_view op, std::string_view peer,
                 const RequestHandle& handle, const RequestError* error, bool with_text);

}  // namespace coild::daemon
