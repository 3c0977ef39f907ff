#pragma once

#include <cstddef>
#include <functional>
#include <list>

#include "daemon/service/request_handle.h"
#include "pipe/async/worker_pool.h"

namespace coild::daemon {

/// A strand of the worker pool on which senders take turns, job by job, and so do the connections
/// of one sender. It belongs to the serving thread.
class FairLane {
public:
    using Job = std::function<void()>;

    struct Ticket {
        RequestHandle* handle;
        std::size_t bytes;
        bool ends_on_cancel;  ///< Whether a request that is cancelled can do without the result.
    };

    explicit FairLane(pipe::Lane strand) : strand_(std::move(strand)) {}

    /// Yields until `job` is done, and throws what it threw. If the request fails before its turn,
    /// the job is dropped and the request's error is thrown.
    void run(const Ticket& ticket, const Job& job, const pipe::Yield& yield);

    /// For a job that cannot be dropped. It waits only for jobs that have had their turn.
    void run(const Job& job, const pipe::Yield& yield) const;

    std::size_t bytes_of(pipe::SenderId sender) const;

private:
    struct ClientQueue {
        pipe::ClientId id;
        std::list<Ticket> tickets;
    };
    struct SenderQueue {
        pipe::SenderId id;
        std::size_t bytes;
        std::list<ClientQueue> clients;
    };
    struct Place {
        std::list<SenderQueue>::iterator sender;
        std::list<ClientQueue>::iterator client;
        std::list<Ticket>::iterator ticket;
    };

    Place join(const Ticket& ticket);
    const Ticket& current() const { return senders_.front().clients.front().tickets.front(); }
    void run_for(RequestHandle& handle, const Job& job, const pipe::Yield& yield) const;
    void leave(const Place& place);

    pipe::Lane strand_;
    std::list<SenderQueue> senders_;  // No queue is empty, and the first of each has the turn.
};

}  // namespace coild::daemon
