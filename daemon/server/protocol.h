// What the server needs of a protocol. The socket protocol and HTTP each provide it.
#pragma once

#include <memory>
#include <string>

#include "daemon/net/socket.h"
#include "daemon/service/service.h"

namespace coild::daemon {

/// One client on one socket. Only run() yields.
class Connection {
public:
    virtual ~Connection() = default;

    /// Returns when the connection is over. Nothing refers to it after that.
    virtual void run(const pipe::Yield& yield) = 0;

    /// Lets the requests that have begun run to their ends, and then closes.
    virtual void drain() = 0;

    /// Reads no more, and ends the requests in flight with this error.
    virtual void stop(const RequestError& reason) = 0;

    /// Like stop(), but gives up on the replies too.
    virtual void hang_up() = 0;
};

struct Protocol {
    std::unique_ptr<Connection> (*open)(Service& service, pipe::ClientId client, Socket socket);

    /// All that is said to a client for which there is no room.
    std::string (*refusal)(const RequestError& error);
};

}  // namespace coild::daemon
