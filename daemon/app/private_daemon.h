#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "daemon/app/config.h"
#include "daemon/protocols/socket/client.h"
#include "model/io/progress.h"

namespace coild::daemon {

class Instance;

/// A daemon on a thread of this process. It is reached through the socket protocol, so it behaves
/// just as one in another process does.
class PrivateDaemon {
public:
    /// Blocks while it loads the default model. `prepare` may add listeners before serving begins.
    PrivateDaemon(const Config& config, const model::Progress& progress,
                  const std::function<void(Instance&)>& prepare = {});
    ~PrivateDaemon();  // NOLINT(bugprone-exception-escape): see the definition.

    /// A connection that lasts as long as the daemon.
    Client& client() { return *client_; }

    /// One more connection. Any thread may call this.
    std::unique_ptr<Client> connect() const;

private:
    std::unique_ptr<Instance> instance_;
    std::jthread thread_;
    std::unique_ptr<Client> client_;
};

}  // namespace coild::daemon
