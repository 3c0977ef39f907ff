#pragma once

#include <optional>

#include "daemon/app/private_daemon.h"
#include "daemon/server/protocol.h"

namespace coild::daemon {

/// What a command talks to: a running daemon, or else a private one.
class Backend {
public:
    /// A running daemon if the config says to connect or names no model.
    explicit Backend(const Config& config);
    /// Always a private daemon, which also listens at `address`.
    Backend(const Config& config, const Address& address, Protocol protocol);

    Client& client() { return own_ ? own_->client() : remote_.value(); }

private:
    std::optional<PrivateDaemon> own_;
    std::optional<Client> remote_;
};

/// Makes the path absolute, because a daemon has its own working directory.
std::string path_for_daemon(const std::string& path);

}  // namespace coild::daemon
