#include "daemon/server/server.h"

#include <algorithm>
#include <array>

#include "daemon/net/alarm.h"

namespace coild::daemon {
namespace {

/// For a client that had only just connected when the drain began to send its request.
constexpr std::chrono::milliseconds greeting_time{250};
constexpr std::chrono::seconds farewell_time{2};

constexpr std::chrono::seconds linger_time{1};
constexpr std::size_t max_lingering = 64;

}  // namespace

Server::Server(Service& service, const pipe::Executor& executor)
    : service_(service), executor_(executor), changed_(executor) {}

void Server::listen(std::unique_ptr<Listener> listener, Protocol protocol) {
    doors_.push_back({std::move(listener), protocol});
}

void Server::add(Socket socket, Protocol protocol) {
    pipe::ClientId client = 0;
    try {
        client = service_.add_client(peer_of(socket));
    } catch (const RequestError& error) {
        return turn_away(std::move(socket), protocol.refusal(error));
    }
    last_arrival_ = Clock::now();
    const auto guest = guests_.insert(
        guests_.end(), {protocol.open(service_, client, std::move(socket)), service_.draining()});
    pipe::spawn(executor_, [this, guest, client](const pipe::Yield& yield) {
        guest->connection->run(yield);
        guests_.erase(guest);
        service_.remove_client(client);
        if (draining_ || !busy()) changed_.notify();
    });
}

void Server::run(const pipe::Yield& yield) {
    for (Door& door : doors_) {
        ++accepting_;
        pipe::spawn(executor_, [this, &door](const pipe::Yield& accept_yield) {
            while (auto socket = door.listener->accept(accept_yield))
                add(std::move(*socket), door.protocol);
            --accepting_;
            changed_.notify();
        });
    }
    while (busy() && !draining_ && !stopping_) changed_.wait(yield);
    if (draining_) finish_requests(yield);
    stop();
    wait([this] { return !busy(); }, Clock::now() + farewell_time, yield);
    for (Guest& guest : guests_) guest.connection->hang_up();
    while (busy()) changed_.wait(yield);
}

void Server::drain() {
    draining_ = true;
    // Whoever connects to an inherited socket from now on waits there for the next daemon. Our own
    // stay open, so that health checks learn why they should go elsewhere.
    for (Door& door : doors_) {
        if (door.listener->inherited()) door.listener->close();
    }
    changed_.notify();
}

void Server::stop() {
    stopping_ = true;
    service_.begin_drain();
    for (Door& door : doors_) door.listener->close();
    for (Guest& guest : guests_) guest.connection->stop(shutting_down());
    changed_.notify();
}

void Server::turn_away(Socket socket, const std::string& refusal) {
    // A new socket's buffer always has room for one short message.
    boost::system::error_code ignored;
    socket.non_blocking(true, ignored);
    socket.write_some(boost::asio::buffer(refusal), ignored);
    socket.shutdown(Socket::shutdown_send, ignored);
    // Closing on a request that is still arriving would reset the connection, refusal and all.
    if (lingering_ == max_lingering) return;
    ++lingering_;
    pipe::spawn(executor_, [this, kept = std::make_shared<Socket>(std::move(socket))](
                               const pipe::Yield& yield) {
        boost::system::error_code error;
        Alarm alarm;
        alarm.set(executor_, linger_time, [&] { kept->close(error); });
        std::array<char, 16 << 10> buffer;
        while (!error) kept->async_read_some(boost::asio::buffer(buffer), yield[error]);
        --lingering_;
    });
}

void Server::finish_requests(const pipe::Yield& yield) {
    const auto deadline = Clock::now() + service_.limits().drain_timeout;
    const auto finished = [this] {
        return stopping_ || std::ranges::all_of(guests_, &Guest::late);
    };
    wait(finished, std::min(last_arrival_ + greeting_time, deadline), yield);
    service_.begin_drain();
    for (Guest& guest : guests_) guest.connection->drain();
    wait(finished, deadline, yield);
}

void Server::wait(const std::function<bool()>& condition, Clock::time_point deadline,
                  const pipe::Yield& yield) {
    while (!condition() && Clock::now() < deadline) changed_.wait_until(deadline, yield);
}

}  // namespace coild::daemon
