#include "daemon/server/server.h"

#include <algorithm>
#include <array>

#include "daemon/net/timer.h"

namespace coild::daemon {
namespace {

/// A client that connected just before the drain began has this long to send its first request.
constexpr std::chrono::milliseconds first_request_grace{250};
/// When the server stops, clients have this long to read their last replies.
constexpr std::chrono::seconds last_reply_grace{2};

constexpr std::chrono::seconds linger_time{1};
constexpr std::size_t max_lingering = 64;

}  // namespace

Server::Server(Service& service, const pipe::Executor& executor)
    : service_(service), executor_(executor), changed_(executor) {}

void Server::listen(std::unique_ptr<Listener> listener, Protocol protocol) {
    listeners_.push_back({std::move(listener), std::move(protocol)});
}

void Server::add(Socket socket, const Protocol& protocol) {
    pipe::ClientId client = 0;
    try {
        client = service_.add_client(peer_of(socket));
    } catch (const RequestError& error) {
        return reject_connection(std::move(socket), protocol.refusal(error));
    }
    last_arrival_ = Clock::now();
    const auto entry = connections_.insert(
        connections_.end(),
        {protocol.open(service_, client, std::move(socket)), service_.draining()});
    pipe::spawn(executor_, [this, entry, client](const pipe::Yield& yield) {
        entry->connection->run(yield);
        connections_.erase(entry);
        service_.remove_client(client);
        if (draining_ || !busy()) changed_.notify();
    });
}

void Server::run(const pipe::Yield& yield) {
    for (ListenerEntry& entry : listeners_) {
        ++accepting_;
        pipe::spawn(executor_, [this, &entry](const pipe::Yield& accept_yield) {
            while (auto socket = entry.listener->accept(accept_yield))
                add(std::move(*socket), entry.protocol);
            --accepting_;
            changed_.notify();
        });
    }
    while (busy() && !draining_ && !stopping_) changed_.wait(yield);
    if (draining_) finish_requests(yield);
    stop();
    wait([this] { return !busy(); }, Clock::now() + last_reply_grace, yield);
    for (ConnectionEntry& entry : connections_) entry.connection->hang_up();
    while (busy()) changed_.wait(yield);
}

void Server::drain() {
    draining_ = true;
    // Whoever connects to an inherited socket from now on waits there for the next daemon. The
    // listeners that we bound stay open, so that health checks get `shutting_down`.
    for (ListenerEntry& entry : listeners_) {
        if (entry.listener->inherited()) entry.listener->close();
    }
    changed_.notify();
}

void Server::stop() {
    stopping_ = true;
    service_.begin_drain();
    for (ListenerEntry& entry : listeners_) entry.listener->close();
    for (ConnectionEntry& entry : connections_) entry.connection->stop(shutting_down());
    changed_.notify();
}

void Server::reject_connection(Socket socket, const std::string& refusal) {
    // A new socket's buffer always has room for one short message.
    boost::system::error_code ignored;
    socket.non_blocking(true, ignored);
    socket.write_some(boost::asio::buffer(refusal), ignored);
    socket.shutdown(Socket::shutdown_send, ignored);
    // Closing while a request is still arriving would reset the connection, and the client might
    // never see the refusal. So its input is read and dropped for a while.
    if (lingering_ == max_lingering) return;
    ++lingering_;
    pipe::spawn(executor_, [this, kept = std::make_shared<Socket>(std::move(socket))](
                               const pipe::Yield& yield) {
        boost::system::error_code error;
        Timer timer;
        timer.start(executor_, linger_time, [&] { kept->close(error); });
        std::array<char, 16 << 10> buffer;
        while (!error) kept->async_read_some(boost::asio::buffer(buffer), yield[error]);
        --lingering_;
    });
}

void Server::finish_requests(const pipe::Yield& yield) {
    const auto deadline = Clock::now() + service_.limits().drain_timeout;
    const auto finished = [this] {
        return stopping_ ||
               std::ranges::all_of(connections_, &ConnectionEntry::opened_during_drain);
    };
    const auto wait_for_first_requests = [&] {
        wait(finished, std::min(last_arrival_ + first_request_grace, deadline), yield);
    };
    wait_for_first_requests();
    service_.begin_drain();
    wait_for_first_requests();  // Of those who connected during the first wait.
    for (ConnectionEntry& entry : connections_)
        if (!entry.opened_during_drain) entry.connection->drain();
    wait(finished, deadline, yield);
}

void Server::wait(const std::function<bool()>& condition, Clock::time_point deadline,
                  const pipe::Yield& yield) {
    while (!condition() && Clock::now() < deadline) changed_.wait_until(deadline, yield);
}

}  // namespace coild::daemon
