#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "pipe/api/task.h"

namespace coild::daemon {

/// Who is at the other end of a connection, as the kernel tells it.
struct Peer {
    std::string name;           ///< For the log: HOST:PORT, or uid:N on a Unix socket.
    std::optional<uid_t> user;  ///< Set on a Unix socket only.

    /// The same for all connections of one user, or from one address.
    pipe::SenderId sender() const {
        const std::string_view origin =
            std::string_view(name).substr(0, user ? name.size() : name.rfind(':'));
        return std::hash<std::string_view>{}(origin);
    }
};

}  // namespace coild::daemon
