#pragma once

#include <list>

#include "daemon/net/listener.h"
#include "daemon/socket/connection.h"

namespace coild::daemon {

/// Serves the socket protocol on any number of listeners and connections.
class Server {
public:
    Server(Service& service, const pipe::Executor& executor);

    /// Returns the address that was bound. Throws std::runtime_error if it cannot be had.
    Address listen(const Address& address, const SocketAccess& access);

    /// Serves a socket that is already connected.
    void add(Socket socket);

    /// Returns when no listener and no connection is left.
    void run(const pipe::Yield& yield);

    /// Closes the listeners and ends every request. Clients get a moment to take their replies.
    void stop();

private:
    bool busy() const { return accepting_ > 0 || !connections_.empty(); }

    Service& service_;
    pipe::Executor executor_;
    pipe::Signal changed_;  ///< Wakes run().
    std::list<Listener> listeners_;
    std::list<Connection> connections_;
    std::size_t accepting_ = 0;
    bool stopping_ = false;
};

}  // namespace coild::daemon
