#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/systemd/activation.h"

namespace coild::daemon {

/// Where the daemon is to listen, and in which protocol: the sockets that systemd passed in and the
/// configured addresses, or the default socket if there are none.
class ListenAddresses {
public:
    ListenAddresses(const Config& config, const std::vector<systemd::PassedSocket>& passed);

    /// Throws std::invalid_argument if other machines could connect without a key, unless the
    /// config allows it.
    void check_keys_required(const Config& config, const Policy& policy) const;

    /// Throws std::runtime_error if the daemon could not listen on one of the addresses.
    void check_free() const;

    /// Begins to listen, and logs where.
    void open(Server& server, const pipe::Executor& executor) const;

private:
    struct Entry {
        Address address;
        bool http;
        bool local;  ///< Only this machine can reach it.
        std::optional<systemd::PassedSocket> passed;

        std::string text(const Address& bound) const;
    };

    void add(const Address& address, bool http);

    std::vector<Entry> entries_;
    SocketAccess access_;
};

}  // namespace coild::daemon
