#pragma once

#include <memory>
#include <thread>

#include "daemon/app/config.h"
#include "daemon/protocols/socket/client.h"
#include "daemon/server/protocol.h"

namespace coild::daemon {

class Instance;

/// What a command talks to: a running daemon, or else a private one on a thread of this process.
/// Both are reached through the socket protocol, so a command behaves the same with either.
class Backend {
public:
    /// A running daemon if the config says to connect or names no model.
    explicit Backend(const Config& config);
    /// Always a private daemon, which also listens at `address`.
    Backend(const Config& config, const Address& address, Protocol protocol);
    ~Backend();  // NOLINT(bugprone-exception-escape): see the definition.

    Client& client() { return *client_; }

private:
    void make_instance(const Config& config);

    std::unique_ptr<Instance> instance_;
    std::jthread thread_;
    std::unique_ptr<Client> client_;
};

/// Makes the path absolute, because a daemon has its own working directory.
std::string path_for_daemon(const std::string& path);

}  // namespace coild::daemon
