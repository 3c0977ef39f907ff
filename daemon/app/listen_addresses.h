#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/systemd/activation.h"

namespace coild::daemon {

/// Where the daemon is to listen, and in which protocol: the sockets that systemd passed in and the
/// configured addresses, or without either the default socket.
class Entrances {
public:
    Entrances(const Config& config, const std::vector<systemd::PassedSocket>& passed);

    /// Throws std::invalid_argument if other machines could come in without a key, unless the
    /// config allows it.
    void check_guarded(const Config& config, const Policy& policy) const;

    /// Throws std::runtime_error if an address cannot be had.
    void check_free() const;

    /// Begins to listen, and logs where.
    void open(Server& server, const pipe::Executor& executor) const;

private:
    struct Entrance {
        Address address;
        bool http;
        bool local;  ///< Only this machine can reach it.
        std::optional<systemd::PassedSocket> passed;

        std::string text(const Address& bound) const;
    };

    void add(const Address& address, bool http);

    std::vector<Entrance> entrances_;
    SocketAccess access_;
};

}  // namespace coild::daemon
