#include "daemon/http/batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/post.hpp>

namespace coild::daemon::http {
namespace {

/// A batch that could not be admitted even by an idle daemon must not be told to try again.
void check_batch_size(const Service& service, std::size_t tasks, std::string_view field) {
    const Limits& limits = service.limits();
    const std::uint32_t room = service.engine().options.max_tasks + limits.max_queue;
    if (tasks <= std::min(limits.max_in_flight, room)) return;
    throw RequestError(
        errors::invalid_request,
        fmt::format("The request needs {} tasks, one for each choice of each prompt; the limit is "
                    "{} ({}). Split it.",
                    tasks, std::min(limits.max_in_flight, room),
                    room < limits.max_in_flight ? "max_tasks and max_queue" : "max_in_flight"),
        std::string(field));
}

}  // namespace

Batch start_batch(const Exchange& exchange, std::string_view field, std::size_t prompts,
                  std::size_t choices, const std::function<Generation(std::size_t)>& start) {
    check_batch_size(exchange.service, prompts * choices, prompts > 1 ? field : "n");
    Batch batch;
    batch.reserve(prompts);
    for (std::size_t i = 0; i < prompts; ++i) {
        // Short prompts are tokenized in place, and a thousand of them would stall the streams.
        if (i > 0) boost::asio::post(exchange.yield.get_executor(), exchange.yield);
        try {
            // A generation cannot move, so make_unique cannot take it.
            batch.emplace_back(new Generation(start(i)));
        } catch (const RequestError& error) {
            if (error.field != "prompt" && error.field != field) throw;
            const std::string place = prompts > 1 ? fmt::format("{}[{}]: ", field, i) : "";
            throw RequestError(error.code, place + error.what(), std::string(field));
        }
    }
    return batch;
}

}  // namespace coild::daemon::http
