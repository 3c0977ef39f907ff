#include "daemon/socket/server.h"

#include "daemon/socket/replies.h"

namespace coild::daemon {
namespace {

constexpr std::chrono::seconds farewell_time{2};

/// A new socket's buffer always has room for one short line.
void turn_away(Socket& socket, const RequestError& error) {
    boost::system::error_code ignored;
    socket.non_blocking(true, ignored);
    socket.write_some(boost::asio::buffer(error_reply(no_id, error) + '\n'), ignored);
}

}  // namespace

Server::Server(Service& service, const pipe::Executor& executor)
    : service_(service), executor_(executor), changed_(executor) {}

Address Server::listen(const Address& address, const SocketAccess& access) {
    return listeners_.emplace_back(address, access, executor_).address();
}

void Server::add(Socket socket) {
    pipe::ClientId client = 0;
    try {
        client = service_.add_client();
    } catch (const RequestError& error) {
        return turn_away(socket, error);
    }
    const auto connection =
        connections_.emplace(connections_.end(), service_, client, std::move(socket));
    pipe::spawn(executor_, [this, connection, client](const pipe::Yield& yield) {
        connection->run(yield);
        connections_.erase(connection);
        service_.remove_client(client);
        if (!busy()) changed_.notify();
    });
}

void Server::run(const pipe::Yield& yield) {
    for (Listener& listener : listeners_) {
        ++accepting_;
        pipe::spawn(executor_, [this, &listener](const pipe::Yield& accept_yield) {
            while (auto socket = listener.accept(accept_yield)) add(std::move(*socket));
            --accepting_;
            changed_.notify();
        });
    }
    while (busy() && !stopping_) changed_.wait(yield);

    const auto deadline = std::chrono::steady_clock::now() + farewell_time;
    bool in_time = true;
    while (busy() && in_time) in_time = changed_.wait_until(deadline, yield);
    for (Connection& connection : connections_) connection.hang_up();
    while (busy()) changed_.wait(yield);
}

void Server::stop() {
    stopping_ = true;
    for (Listener& listener : listeners_) listener.close();
    const RequestError reason(errors::shutting_down, "The daemon is stopping. Try again later.");
    for (Connection& connection : connections_) connection.stop(reason);
    changed_.notify();
}

}  // namespace coild::daemon
