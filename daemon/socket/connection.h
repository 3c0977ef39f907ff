#pragma once

#include <optional>

#include "daemon/net/outbox.h"
#include "daemon/net/socket.h"
#include "daemon/socket/line_splitter.h"
#include "daemon/socket/session.h"

namespace coild::daemon {

/// Carries one session over one socket: lines in, replies out, and back-pressure between them.
class Connection {
public:
    Connection(Service& service, pipe::ClientId client, Socket socket);

    /// Returns when the client has ended its input and has all its replies, or is gone. Nothing
    /// refers to the connection after that.
    void run(const pipe::Yield& yield);

    /// Reads no more, and ends the requests in flight with this error.
    void stop(const RequestError& reason);

    /// Like stop(), but gives up on the replies too.
    void hang_up();

private:
    void start_writer();
    void watch_for_hang_up();
    void read_requests(const pipe::Yield& yield);
    void handle(const LineSplitter::Line& line, const pipe::Yield& yield);

    Service& service_;
    Socket socket_;
    pipe::Signal changed_;  ///< Wakes run().
    Outbox outbox_;
    Session session_;
    std::optional<RequestError> stopped_;
    bool writing_ = true;
    bool watching_ = true;
};

}  // namespace coild::daemon
