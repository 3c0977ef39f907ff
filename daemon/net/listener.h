#pragma once

#include <sys/types.h>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <optional>
#include <string>

#include "daemon/net/socket.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// A listening socket. It replaces a stale socket file but never a live one, and removes its own
/// file when it closes.
class Listener {
public:
    /// Throws std::runtime_error if it cannot listen on the address.
    Listener(Address address, const SocketAccess& access, const pipe::Executor& executor);

    /// Takes over a socket that is listening already. The process that passed it still uses it, so
    /// this only closes it, and never shuts it down or unlinks it.
    Listener(int descriptor, const Endpoint& endpoint, const pipe::Executor& executor);

    /// Accepts from the same socket on another executor. Closing either leaves the other open.
    Listener(Listener& other, const pipe::Executor& executor);

    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() { close(); }

    /// Throws what the constructor would, without listening. It lets a bad address be reported
    /// before a model is loaded, which may take minutes.
    static void check(const Address& address);

    /// The next connection, or nothing once the listener is closed.
    std::optional<Socket> accept(const pipe::Yield& yield);

    void close();

    /// With the port that the system chose, if 0 was asked for.
    const Address& address() const { return address_; }
    bool inherited() const { return inherited_; }

private:
    void listen_unix(const SocketAccess& access);
    void listen_tcp();

    Address address_;
    boost::asio::basic_socket_acceptor<boost::asio::generic::stream_protocol> acceptor_;
    pipe::Signal closed_;
    std::optional<ino_t> inode_;  ///< Of the socket file that this made.
    bool inherited_ = false;
};

}  // namespace coild::daemon
