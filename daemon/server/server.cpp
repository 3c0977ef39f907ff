#include "daemon/server/server.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <thread>

#include "daemon/service/failure.h"
#include "pipe/async/memory_reserve.h"

namespace coild::daemon {
namespace {

/// A client that connected just before the drain began has this long to send its first request.
constexpr std::chrono::milliseconds first_request_grace{250};
/// When the server stops, clients have this long to read their last replies.
constexpr std::chrono::seconds last_reply_grace{2};

}  // namespace

Server::Server(Service& service, const pipe::Executor& executor)
    : service_(service), executor_(executor), changed_(executor) {}

void Server::listen(std::unique_ptr<Listener> listener, Protocol protocol) {
    listeners_.push_back({std::move(listener), std::move(protocol)});
}

void Server::add(Socket socket, const Protocol& protocol) {
    pipe::ClientId client = 0;
    try {
        pipe::require_memory();
        client = service_.add_client(peer_of(socket));
    } catch (const std::exception& error) {
        return rejecter_.reject(std::move(socket), protocol.refusal(failure_of(error)));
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

void Server::refuse_during(const RequestError& reason, const std::function<void()>& work) {
    if (listeners_.empty()) return work();
    boost::asio::io_context io;
    Rejecter rejecter;
    std::list<Listener> copies;
    for (const ListenerEntry& entry : listeners_) {
        Listener& copy = copies.emplace_back(*entry.listener, io.get_executor());
        pipe::spawn(io.get_executor(),
                    [&, refusal = entry.protocol.refusal(reason)](const pipe::Yield& yield) {
                        while (auto socket = copy.accept(yield))
                            rejecter.reject(std::move(*socket), refusal);
                    });
    }
    const std::jthread refusing([&](const std::stop_token& done) {
        const std::stop_callback close_copies(done, [&] {
            boost::asio::post(io, [&] {
                for (Listener& copy : copies) copy.close();
            });
        });
        io.run();
    });
    work();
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
