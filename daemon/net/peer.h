#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace coild::daemon {

/// Who is at the other end of a connection, as the kernel tells it.
struct Peer {
    std::string name;           ///< For the log: HOST:PORT, or uid:N on a Unix socket.
    std::optional<uid_t> user;  ///< Set on a Unix socket only.

    /// What all connections of one user, or from one address, have in common.
    std::string sender() const { return user ? name : name.substr(0, name.rfind(':')); }
};

}  // namespace coild::daemon
