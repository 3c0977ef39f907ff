#pragma once

#include <optional>

#include "daemon/net/timer.h"
#include "daemon/net/write_queue.h"
#include "daemon/protocols/socket/line_splitter.h"
#include "daemon/protocols/socket/session.h"
#include "daemon/server/protocol.h"

namespace coild::daemon {

/// Carries one session over one socket: lines in, replies out, and back-pressure between them.
class SocketConnection final : public Connection {
public:
    SocketConnection(Service& service, pipe::ClientId client, Socket socket);

    /// Returns when the client has ended its input and has all its replies, or is gone.
    void run(const pipe::Yield& yield) override;
    void drain() override;
    void stop(const RequestError& reason) override;
    void hang_up() override;

private:
    void set_full(bool full);
    void start_key_timer();
    void refuse(const RequestError& reason);
    void start_writer();
    void watch_for_hang_up();
    void read_requests(const pipe::Yield& yield);
    void handle(const LineSplitter::Line& line, const pipe::Yield& yield);

    Service& service_;
    pipe::ClientId client_;
    Socket socket_;
    pipe::Signal changed_;  ///< Wakes run().
    WriteQueue output_;
    Session session_;
    Timer key_timer_;
    Timer stall_timer_;
    std::optional<RequestHandle> parsing_;  ///< Set while a line is being parsed.
    std::optional<RequestError> stopped_;
    bool draining_ = false;
    bool writing_ = true;
    bool watching_ = true;
};

Protocol socket_protocol();

}  // namespace coild::daemon
