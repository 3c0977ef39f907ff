#include "daemon/service/fair_lane.h"

#include <algorithm>

namespace coild::daemon {

void FairLane::run(const Ticket& ticket, const Job& job, const pipe::Yield& yield) {
    const Place place = join(ticket);
    RequestHandle& handle = *ticket.handle;
    try {
        const auto is_wanted = [&] {
            handle.check();
            return !(ticket.ends_on_cancel && handle.cancelled());
        };
        while (is_wanted() && &*place.ticket != &current()) handle.wait(yield);
        if (is_wanted()) run_for(handle, job, yield);
    } catch (const std::exception&) {
        leave(place);
        throw;
    }
    leave(place);
}

/// The strand may still be busy with jobs that have no ticket.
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
    const auto found = std::ranges::find(senders_, sender, &SenderQueue::id);
    return found == senders_.end() ? 0 : found->bytes;
}

FairLane::Place FairLane::join(const Ticket& ticket) {
    // The nodes are allocated first, so that running out of memory leaves no empty queue behind.
    std::list<SenderQueue> new_sender{SenderQueue{ticket.handle->sender(), 0, {}}};
    std::list<ClientQueue> new_client{ClientQueue{ticket.handle->client(), {}}};
    std::list<Ticket> new_ticket{ticket};
    const auto find_or_append = [](auto& queues, auto& fresh) {
        const auto found = std::ranges::find_if(
            queues, [id = fresh.front().id](const auto& queue) { return queue.id == id; });
        if (found != queues.end()) return found;
        queues.splice(queues.end(), fresh);
        return std::prev(queues.end());
    };
    const auto sender = find_or_append(senders_, new_sender);
    const auto client = find_or_append(sender->clients, new_client);
    client->tickets.splice(client->tickets.end(), new_ticket);
    sender->bytes += ticket.bytes;
    return {sender, client, std::prev(client->tickets.end())};
}

/// The sender and the client that had the turn go to the back of their queues.
void FairLane::leave(const Place& place) {
    const bool had_turn = &*place.ticket == &current();
    std::list<ClientQueue>& clients = place.sender->clients;
    if (had_turn) {
        clients.splice(clients.end(), clients, place.client);
        senders_.splice(senders_.end(), senders_, place.sender);
    }
    place.sender->bytes -= place.ticket->bytes;
    place.client->tickets.erase(place.ticket);
    if (place.client->tickets.empty()) clients.erase(place.client);
    if (clients.empty()) senders_.erase(place.sender);
    if (had_turn && !senders_.empty()) current().handle->wake();
}

}  // namespace coild::daemon
