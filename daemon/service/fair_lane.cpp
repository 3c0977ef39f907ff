#include "daemon/service/fair_lane.h"

namespace coild::daemon {

void FairLane::run(Ticket ticket, const Job& job, const pipe::Yield& yield) {
    const auto own = tickets_.insert(tickets_.end(), std::move(ticket));
    RequestHandle& handle = *own->handle;
    try {
        const auto is_wanted = [&] {
            handle.check();
            return !(own->ends_on_cancel && handle.cancelled());
        };
        while (is_wanted() && own != tickets_.begin()) handle.wait(yield);
        if (is_wanted()) run_for(handle, job, yield);
    } catch (const std::exception&) {
        leave(own);
        throw;
    }
    leave(own);
}

/// The strand may still be busy with jobs of no request.
void FairLane::run_for(RequestHandle& handle, const Job& job, const pipe::Yield& yield) const {
    pipe::AsyncJob queued(strand_, job, yield.get_executor(), [&handle] { handle.wake(); });
    while (!queued.done() && !handle.failed()) handle.wait(yield);
    if (queued.drop()) handle.check();
    queued.wait(yield);
}

void FairLane::run(const Job& job, const pipe::Yield& yield) const {
    pipe::WorkerPool::run(strand_, job, yield);
}

std::size_t FairLane::bytes_of(pipe::SenderId sender) const {
    std::size_t bytes = 0;
    for (const Ticket& ticket : tickets_)
        bytes += ticket.handle->sender() == sender ? ticket.bytes : 0;
    return bytes;
}

/// Whoever had the turn goes to the back with all of their jobs.
void FairLane::leave(Tickets::iterator own) {
    const bool had_turn = own == tickets_.begin();
    const Ticket done = std::move(*own);
    tickets_.erase(own);
    if (!had_turn || tickets_.empty()) return;
    const auto lateness = [&](const Ticket& ticket) {
        return std::pair(ticket.handle->sender() == done.handle->sender(),
                         ticket.handle->client() == done.handle->client());
    };
    tickets_.sort([&](const Ticket& a, const Ticket& b) { return lateness(a) < lateness(b); });
    tickets_.front().handle->wake();
}

}  // namespace coild::daemon
