#include "daemon/protocols/openai/batch.h"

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

void tokenize_all(const Exchange& exchange, std::vector<Phrase>& prompts) {
    for (Phrase& prompt : prompts) {
        const auto* text = std::get_if<std::string>(&prompt);
        if (!text) continue;
        prompt = exchange.service.tokenize(*text, exchange.call, exchange.yield);
        // A short text is tokenized in place, and a thousand of them would stall the streams.
        boost::asio::post(exchange.yield.get_executor(), exchange.yield);
        exchange.call.check();
    }
}

}  // namespace

Batch start_batch(const Exchange& exchange, std::string_view field, std::vector<Phrase> prompts,
                  std::size_t choices, const std::function<Generation(Phrase)>& start) {
    const bool has_several = prompts.size() > 1;
    check_batch_size(exchange.service, prompts.size() * choices, has_several ? field : "n");
    // Token ids start without a yield, so no update of the weights can come between two of them.
    if (has_several) tokenize_all(exchange, prompts);
    Batch batch;
    batch.reserve(prompts.size());
    try {
        // A generation cannot move, so make_unique cannot take it.
        for (Phrase& prompt : prompts) batch.emplace_back(new Generation(start(std::move(prompt))));
    } catch (const RequestError& error) {
        if (error.field != "prompt") throw;
        const std::string place = has_several ? fmt::format("{}[{}]: ", field, batch.size()) : "";
        throw RequestError(error.code, place + error.what(), std::string(field));
    }
    return batch;
}

void write_source(JsonWriter& json, const Service& service, const Batch& batch) {
    const Summary& summary = batch.front()->summary();
    json.member("model", service.name()).member("weights_version", summary.weights_version);
    json.member("system_fingerprint", summary.fingerprint);
}

}  // namespace coild::daemon::http
