#include "daemon/protocols/socket/session.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "daemon/protocols/socket/replies.h"

namespace coild::daemon {
namespace {

std::size_t entries_of(std::size_t tokens, const Detail& detail) {
    return tokens * (1 + detail.logprobs.value_or(0) + detail.labels.size());
}

}  // namespace

Session::Session(Service& service, pipe::ClientId client, pipe::Executor executor,
                 std::function<void(std::string)> send, std::function<void()> on_idle)
    : service_(service),
      client_(client),
      executor_(std::move(executor)),
      send_(std::move(send)),
      on_idle_(std::move(on_idle)),
      room_(executor_) {}

void Session::start(Message message) {
    // These need no context, so they are answered even when no more requests are taken.
    const Call brief(executor_, client_);
    try {
        check(message);
        if (std::holds_alternative<StatusRequest>(message.request)) {
            send_(status_reply(message.id, service_));
        } else if (const auto* request = std::get_if<CancelRequest>(&message.request)) {
            send_(cancel_reply(message.id, cancel(request->target)));
        } else {
            return launch(std::move(message));
        }
        service_.report(protocol_name, message.op, brief);
    } catch (const RequestError& error) {
        refuse(message, brief, error);
    }
}

void Session::check(const Message& message) {
    const auto* error = std::get_if<RequestError>(&message.request);
    // A line that could not be read may well have had a key.
    if (error && !message.was_read) throw RequestError(*error);
    // A Unix socket has its file's permissions instead.
    if (!service_.peer(client_).user) service_.authorise(message.api_key);
    authorised_ = true;
    if (error) throw RequestError(*error);
    if (message.id != no_id && calls_.contains(message.id)) {
        throw RequestError(
            errors::duplicate_id,
            fmt::format("The id {} is already in flight on this connection. Use another.",
                        message.id),
            "id");
    }
}

void Session::launch(Message&& message) {
    if (service_.draining()) throw shutting_down();
    const auto* generation = std::get_if<GenerateRequest>(&message.request);
    const std::uint32_t weight = generation ? generation->n : 1;
    const std::uint32_t limit = service_.limits().max_in_flight;
    if (weight > limit) {
        throw RequestError(
            errors::invalid_request,
            fmt::format(
                R"("n" is {}, but a connection may have {} choices in flight (max_in_flight).)",
                weight, limit),
            "n");
    }
    if (in_flight_ + weight > limit) {
        throw RequestError(errors::too_many_requests,
                           fmt::format("This would put {} requests or choices in flight on one "
                                       "connection; the limit is {} "
                                       "(max_in_flight). Wait for some to end.",
                                       in_flight_ + weight, limit));
    }
    in_flight_ += weight;
    const auto entry = calls_.emplace(std::piecewise_construct, std::forward_as_tuple(message.id),
                                      std::forward_as_tuple(executor_, client_));
    pipe::spawn(executor_, [this, entry, weight,
                            message = std::move(message)](const pipe::Yield& yield) mutable {
        Call& call = entry->second;
        try {
            answer(message, call, yield);
            service_.report(protocol_name, message.op, call);
        } catch (const RequestError& error) {
            refuse(message, call, error);
        } catch (const std::exception& error) {
            spdlog::error("A request failed unexpectedly: {}", error.what());
            refuse(message, call, {errors::internal, "The daemon failed; see its log."});
        }
        in_flight_ -= weight;
        calls_.erase(entry);
        if (idle()) on_idle_();
    });
}

void Session::refuse(const Message& message, const Call& call, const RequestError& error) {
    send_(error_reply(message.id, error));
    service_.report(protocol_name, message.op, call, &error);
}

void Session::fail_all(const RequestError& error) {
    for (auto& [id, call] : calls_) call.fail(error);
}

void Session::set_full(bool full) {
    full_ = full;
    room_.notify();
}

bool Session::cancel(const std::string& target) {
    const auto call = calls_.find(target);
    if (call == calls_.end()) return false;
    call->second.cancel();
    return true;
}

void Session::answer(Message& message, Call& call, const pipe::Yield& yield) {
    const std::string& id = message.id;
    Message::Request& request = message.request;
    if (auto* generation = std::get_if<GenerateRequest>(&request)) {
        generate(id, *generation, call, yield);
    } else if (const auto* score = std::get_if<ScoreRequest>(&request)) {
        const Summary summary = service_.score(*score, call, yield);
        send_large(
            entries_of(summary.prompt_tokens, score->detail),
            [&] { return score_reply(id, service_, *score, summary); }, yield);
    } else if (const auto* embed = std::get_if<EmbedRequest>(&request)) {
        send_(embed_reply(id, *embed, service_.embed(*embed, call, yield).result(yield)));
    } else if (const auto* update = std::get_if<UpdateRequest>(&request)) {
        send_(update_reply(id, service_.admin(client_, message.api_key).update(*update, yield)));
    } else if (const auto* audit = std::get_if<AuditRequest>(&request)) {
        send_(audit_reply(id, service_.admin(client_, message.api_key).audit(*audit, yield)));
    } else if (const auto* tokenize = std::get_if<TokenizeRequest>(&request)) {
        const std::vector<Token> tokens = service_.tokenize(tokenize->text, call, yield);
        send_large(
            tokens.size(), [&] { return tokens_reply(id, tokens); }, yield);
    } else {
        const auto& tokens = std::get<DetokenizeRequest>(request).tokens;
        send_(text_reply(id, service_.detokenize(tokens, call, yield)));
    }
}

void Session::generate(const std::string& id, GenerateRequest& request, Call& call,
                       const pipe::Yield& yield) {
    Generation generation = service_.generate(request, call, yield);
    // It may have megabytes that the template never used, and the task may wait for long.
    std::ignore = std::exchange(request.conversation, {});
    while (!generation.done()) {
        const std::vector<Piece> pieces = generation.next(yield);
        for (const Piece& piece : pieces) {
            // Tasks that still run are paused instead, which leaves the deadline running.
            while (full_ && generation.done()) room_.wait(yield);
            const bool is_last = generation.done() && &piece == &pieces.back();
            const Summary* last = is_last ? &generation.summary() : nullptr;
            const std::size_t scored = last && last->scores ? last->prompt_tokens : 0;
            send_large(
                entries_of(piece.results.size() + scored, request.detail),
                [&] { return piece_reply(id, service_, request, piece, last); }, yield);
        }
    }
}

void Session::send_large(std::size_t entries, const std::function<std::string()>& write,
                         const pipe::Yield& yield) {
    std::string reply;
    service_.worker().run(
        entries * sizeof(float), [&] { reply = write(); }, yield);
    send_(std::move(reply));
}

}  // namespace coild::daemon
