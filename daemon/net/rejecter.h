#pragma once

#include <cstddef>
#include <string_view>

#include "daemon/net/socket.h"

namespace coild::daemon {

/// Turns new connections away with a message. It must outlast its executor's work.
class Rejecter {
public:
    void reject(Socket socket, std::string_view message);

private:
    std::size_t lingering_ = 0;  ///< Rejected connections that are still open.
};

}  // namespace coild::daemon
