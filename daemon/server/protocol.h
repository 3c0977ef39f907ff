// What the server needs of a protocol. The socket protocol and HTTP each implement it.
#pragma once

#include <functional>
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

    /// Like stop(), but also drops the replies that have not been sent.
    virtual void hang_up() = 0;
};

struct Protocol {
    std::function<std::unique_ptr<Connection>(Service&, pipe::ClientId, Socket)> open;

    /// The bytes to send to a client whose connection is refused.
    std::string (*refusal)(const RequestError& error);
};

}  // namespace coild::daemon
