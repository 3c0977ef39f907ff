#include "daemon/protocols/socket/session.h"

#include <fmt/core.h>

#include "daemon/protocols/socket/replies.h"
#include "daemon/service/admin.h"
#include "daemon/service/failure.h"
#include "daemon/service/status.h"
#include "daemon/service/verification.h"
#include "pipe/async/memory_reserve.h"

namespace coild::daemon {

Session::Session(Service& service, pipe::ClientId client, pipe::Executor executor,
                 std::function<void(std::string)> send, std::function<void()> on_idle)
    : service_(service),
      client_(client),
      executor_(std::move(executor)),
      send_(std::move(send)),
      on_idle_(std::move(on_idle)),
      room_(executor_) {}

void Session::start(Message given) {
    const auto shared = std::make_shared<Message>(std::move(given));
    const Message& message = *shared;
    RequestHandle handle(executor_, client_, service_.peer(client_).sender());
    try {
        check(message, handle);
        // `status` and `cancel` need no coroutine, so no limit and no drain can refuse them.
        if (const auto* status = std::get_if<StatusRequest>(&message.request)) {
            send_(single_reply(message.id, status_json(service_, status->model)));
        } else if (const auto* request = std::get_if<CancelRequest>(&message.request)) {
            send_(single_reply(message.id, {{"cancelled", cancel(request->target)}}));
        } else {
            return launch(shared, handle.sender());
        }
        service_.report(protocol_name, message.op, handle);
    } catch (const std::exception& error) {
        refuse(message, handle, failure_of(error));
    }
}

void Session::check(const Message& message, RequestHandle& handle) {
    const auto* error = std::get_if<RequestError>(&message.request);
    // A line that could not be read may have had a valid key, so its own error is the useful one.
    if (error && !message.has_envelope) throw RequestError(*error);
    // A Unix socket is guarded by its file's permissions instead of by keys.
    if (!service_.peer(client_).user) service_.authorise(handle, message.api_key);
    authorised_ = true;
    if (error) throw RequestError(*error);
    if (!message.id.is_null() && in_flight_.contains(to_line(message.id))) {
        throw RequestError(
            errors::duplicate_id,
            fmt::format("The id {} is already in flight on this connection. Use another.",
                        to_line(message.id)),
            "id");
    }
}

std::uint32_t Session::count_tasks(const Message& message) const {
    if (const auto* request = std::get_if<GenerateRequest>(&message.request))
        return service_.count_tasks(*request, request->n);
    if (const auto* request = std::get_if<ScoreRequest>(&message.request))
        return service_.count_tasks(*request, 1);
    if (const auto* request = std::get_if<EmbedRequest>(&message.request))
        return service_.count_tasks(*request, 1);
    if (const auto* request = std::get_if<RerankRequest>(&message.request))
        return service_.count_tasks(*request, 1);
    return 1;
}

void Session::launch(const std::shared_ptr<Message>& message, pipe::SenderId sender) {
    if (service_.draining()) throw shutting_down();
    pipe::require_memory();
    const std::uint32_t tasks = count_tasks(*message);
    const std::uint32_t limit = service_.limits().max_in_flight;
    if (tasks_in_flight_ + tasks > limit) {
        throw RequestError(errors::too_many_requests,
                           fmt::format("This would put {} requests or choices in flight on one "
                                       "connection; the limit is {} "
                                       "(max_in_flight). Wait for some to end.",
                                       tasks_in_flight_ + tasks, limit));
    }
    const auto entry =
        in_flight_.emplace(std::piecewise_construct, std::forward_as_tuple(to_line(message->id)),
                           std::forward_as_tuple(executor_, client_, sender));
    tasks_in_flight_ += tasks;
    const auto release = [this, entry, tasks] {
        tasks_in_flight_ -= tasks;
        in_flight_.erase(entry);
    };
    const auto serve = [this, entry, release, message](const pipe::Yield& yield) {
        RequestHandle& handle = entry->second;
        try {
            answer(*message, handle, yield);
            service_.report(protocol_name, message->op, handle);
        } catch (const std::exception& error) {
            refuse(*message, handle, failure_of(error));
        }
        release();
        if (idle()) on_idle_();
    };
    try {
        pipe::spawn(executor_, serve);
    } catch (const std::bad_alloc&) {
        release();  // The connection would otherwise wait for this request for ever.
        throw;
    }
}

void Session::refuse(const Message& message, const RequestHandle& handle,
                     const RequestError& error) {
    send_(error_reply(message.id, error));
    service_.report(protocol_name, message.op, handle, &error);
}

void Session::fail_all(const RequestError& error) {
    for (auto& [id, handle] : in_flight_) handle.fail(error);
}

void Session::set_full(bool full) {
    full_ = full;
    room_.notify();
}

bool Session::cancel(const Json& target) {
    const auto entry = in_flight_.find(to_line(target));
    if (entry == in_flight_.end()) return false;
    entry->second.cancel();
    return true;
}

void Session::answer(Message& message, RequestHandle& handle, const pipe::Yield& yield) {
    const Json& id = message.id;
    Message::Request& request = message.request;
    if (auto* generation = std::get_if<GenerateRequest>(&request)) {
        generate(id, std::move(*generation), handle, yield);
    } else if (auto* claim = std::get_if<VerifyRequest>(&request)) {
        const Verdict verdict = verify(service_, std::move(*claim), handle, yield);
        send_(verify_reply(id, verdict.difference, verdict.summary));
    } else if (const auto* scoring = std::get_if<ScoreRequest>(&request)) {
        score(id, *scoring, handle, yield);
    } else if (const auto* embedding = std::get_if<EmbedRequest>(&request)) {
        embed(id, *embedding, handle, yield);
    } else if (const auto* ranking = std::get_if<RerankRequest>(&request)) {
        const Summary summary = service_.rerank(*ranking, handle, yield);
        const auto write = [&] { return rerank_reply(id, *ranking, summary); };
        send_(service_.jobs().write_json(summary.usage.prompt_tokens, write, yield));
    } else if (const auto* update = std::get_if<UpdateRequest>(&request)) {
        const auto result = Admin(service_, handle, message.api_key).update(*update, yield);
        send_(update_reply(id, handle.use().model->name(), result));
    } else if (const auto* audit = std::get_if<AuditRequest>(&request)) {
        const AuditState state = Admin(service_, handle, message.api_key).audit(*audit, yield);
        send_(audit_reply(id, handle.use().model->name(), state));
    } else if (const auto* load = std::get_if<LoadRequest>(&request)) {
        service_.model_for(*load, handle, yield);
        send_(single_reply(id, status_json(service_, handle.use().name)));
    } else if (const auto* unload = std::get_if<UnloadRequest>(&request)) {
        const bool unloaded = Admin(service_, handle, message.api_key).unload(*unload, yield);
        send_(single_reply(id, {{"model", handle.use().name}, {"unloaded", unloaded}}));
    } else if (auto* tokenize = std::get_if<TokenizeRequest>(&request)) {
        const std::vector<Token> tokens = service_.tokenize(std::move(*tokenize), handle, yield);
        const auto write = [&] { return single_reply(id, {{"tokens", tokens}}); };
        send_(service_.jobs().write_json(tokens.size(), write, yield));
    } else {
        const auto& detokenize = std::get<DetokenizeRequest>(request);
        const std::string text = service_.detokenize(detokenize, handle, yield);
        const auto write = [&] { return single_reply(id, {{"text", text}}); };
        send_(service_.jobs().write_json(detokenize.tokens.size(), write, yield));
    }
}

void Session::generate(const Json& id, GenerateRequest&& request, RequestHandle& handle,
                       const pipe::Yield& yield) {
    const ReplyOptions options(request, request.n);
    // The request may hold megabytes, and moving it frees them before its tasks wait in the queue.
    Generation generation = service_.generate(std::move(request), handle, yield);
    const Summary& summary = generation.summary();
    while (!generation.done()) {
        const std::vector<Piece> pieces = generation.next(yield);
        for (std::size_t index = 0; index < pieces.size(); ++index) {
            const Piece& piece = pieces[index];
            yield_periodically(index, yield);
            // Running tasks are paused instead, so that the request's deadline still applies.
            if (generation.done()) wait_for_room(yield);
            const bool is_last = generation.done() && index + 1 == pieces.size();
            const PromptScores* scores = scores_in_reply(options, summary, piece, is_last);
            const std::size_t tokens = piece.results.size() + (scores ? scores->tokens.size() : 0);
            const auto write = [&] { return piece_reply(id, options, summary, piece, is_last); };
            send_(service_.jobs().write_json(tokens * options.detail.values_per_token(), write,
                                             yield));
        }
    }
}

void Session::score(const Json& id, const ScoreRequest& request, RequestHandle& handle,
                    const pipe::Yield& yield) {
    const Summary summary = service_.score(request, handle, yield);
    for (std::size_t prompt = 0; prompt < summary.prompts.size(); ++prompt) {
        yield_periodically(prompt, yield);
        if (prompt > 0) wait_for_room(yield);
        const std::size_t tokens = summary.prompts[prompt].scores.value().tokens.size();
        const auto write = [&] { return score_reply(id, request, summary, prompt); };
        send_(service_.jobs().write_json(tokens * request.detail.values_per_token(), write, yield));
    }
}

void Session::embed(const Json& id, const EmbedRequest& request, RequestHandle& handle,
                    const pipe::Yield& yield) {
    const Summary summary = service_.embed(request, handle, yield);
    for (std::size_t prompt = 0; prompt < summary.prompts.size(); ++prompt) {
        yield_periodically(prompt, yield);
        if (prompt > 0) wait_for_room(yield);
        const auto write = [&] { return embed_reply(id, request, summary, prompt); };
        send_(service_.jobs().write_json(summary.prompts[prompt].embedding.size(), write, yield));
    }
}

void Session::wait_for_room(const pipe::Yield& yield) {
    while (full_) room_.wait(yield);
}

}  // namespace coild::daemon
