#pragma once

#include <functional>
#include <span>
#include <string>

#include "daemon/batch/output.h"

namespace coild::daemon::batch {

struct Destination {
    std::string url;  ///< Without a route, such as http://127.0.0.1:8080.
    std::string api_key;
    std::string unix_socket;  ///< Unless empty, it is used in place of the URL's host.
};

/// Sends the lines in their order, `parallel` at a time, and calls `done` with each response. A
/// request that the server is too busy for is sent again. Throws std::runtime_error for a failure
/// that is not the line's own, so that a later run tries that line again.
void send_all(const Input& input, std::span<const Line* const> lines, const Destination& to,
              std::size_t parallel, const std::function<void(const Line&, const Response&)>& done);

}  // namespace coild::daemon::batch
