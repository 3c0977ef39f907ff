#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <optional>

#include "daemon/net/listener.h"
#include "daemon/net/rejecter.h"
#include "daemon/server/protocol.h"

namespace coild::daemon {

/// Serves any number of listeners and connections, each in its own protocol.
class Server {
public:
    Server(Service& service, const pipe::Executor& executor);

    /// Must be called before run().
    void listen(std::unique_ptr<Listener> listener, Protocol protocol);

    /// Calls `work`, while another thread answers every connection with this error. It must come
    /// before run().
    void refuse_during(const RequestError& reason, const std::function<void()>& work);

    /// Serves a socket that is already connected.
    void add(Socket socket, const Protocol& protocol);

    /// Returns when no listener and no connection is left.
    void run(const pipe::Yield& yield);

    /// Takes no new work, lets running requests end within `drain_timeout_ms`, and then stops.
    void drain();

    /// Closes the listeners and ends every request. Clients get a moment to read their last
    /// replies.
    void stop();

private:
    using Clock = std::chrono::steady_clock;

    struct ListenerEntry {
        std::unique_ptr<Listener> listener;
        Protocol protocol;
    };

    struct ConnectionEntry {
        std::unique_ptr<Connection> connection;
        bool opened_during_drain;  ///< The drain does not wait for such a connection.
    };

    void finish_requests(const pipe::Yield& yield);
    /// Returns early once `condition` holds.
    void wait(const std::function<bool()>& condition, Clock::time_point deadline,
              const pipe::Yield& yield);
    bool busy() const { return accepting_ > 0 || !connections_.empty(); }

    Service& service_;
    pipe::Executor executor_;
    pipe::Signal changed_;  ///< Wakes run().
    std::list<ListenerEntry> listeners_;
    std::list<ConnectionEntry> connections_;
    Clock::time_point last_arrival_;
    std::size_t accepting_ = 0;  ///< Listeners whose coroutine still runs.
    Rejecter rejecter_;
    bool draining_ = false;
    bool stopping_ = false;
};

}  // namespace coild::daemon
