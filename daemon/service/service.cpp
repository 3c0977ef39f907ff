#include "daemon/service/service.h"

#include <fmt/core.h>

#include <random>

namespace coild::daemon {
namespace {

/// Below 2^53, so that it survives a client that reads every number as a double.
std::int64_t random_seed() {
    std::random_device entropy("/dev/urandom");
    return std::uniform_int_distribution<std::int64_t>(0, (std::int64_t{1} << 53) - 1)(entropy);
}

}  // namespace

Service::Service(const std::string& name, const model::Model& model, const pipe::EngineInfo& engine,
                 pipe::Pipeline& pipeline, const Limits& limits, const pipe::Executor& executor)
    : name_(model::Utf8Stream().push(name)),  // A folder's name need not be UTF-8.
      model_(model),
      engine_(engine),
      pipeline_(pipeline),
      limits_(limits),
      tasks_(model, engine.context),
      queue_(engine.options.max_tasks + limits.max_queue),
      worker_(executor) {}

pipe::ClientId Service::add_client() {
    if (clients_ >= limits_.max_connections) {
        throw RequestError(errors::too_many_connections,
                           fmt::format("The daemon has its {} connections (max_connections). Send "
                                       "several requests on one, or try again later.",
                                       limits_.max_connections));
    }
    ++clients_;
    return ++last_client_;
}

void Service::remove_client(pipe::ClientId client) {
    --clients_;
    pipeline_.set_paused(client, false);
}

Generation Service::generate(const GenerateRequest& request, Call& call, const pipe::Yield& yield) {
    Queue::Places places = queue_.admit(request.n);
    std::vector<Token> prompt = prepare(request, call, yield);
    const std::int64_t seed = request.seed ? *request.seed : random_seed();
    return {pipeline_, model_, call,
            Order{tasks_.build(request, std::move(prompt), seed), std::move(places), request.n,
                  request.stop, request.stream}};
}

Summary Service::score(const ScoreRequest& request, Call& call, const pipe::Yield& yield) {
    Queue::Places places = queue_.admit(1);
    pipe::Task task = tasks_.build(request, prepare(request, call, yield));
    Generation scoring(pipeline_, model_, call, Order{std::move(task), std::move(places)});
    if (scoring.next(yield).front().finish == FinishReason::cancelled)
        throw RequestError(errors::cancelled, "The request was cancelled.");
    return scoring.summary();
}

std::vector<Token> Service::tokenize(const std::string& text, const pipe::Yield& yield) {
    std::vector<Token> tokens;
    const auto encode = [&] { tokens = model_.tokenizer.encode(text); };
    worker_.run(text.size(), encode, yield);
    return tokens;
}

std::string Service::detokenize(const std::vector<Token>& tokens, const pipe::Yield& yield) {
    std::string text;
    const auto decode = [&] {
        tasks_.check_tokens(tokens, "tokens");
        // A token may stand for a hundred bytes, so a short request can ask for a huge reply.
        std::size_t bytes = 0;
        for (const Token token : tokens) bytes += model_.tokenizer.bytes(token).size();
        if (bytes > limits_.max_line_bytes) {
            throw RequestError(errors::too_large,
                               fmt::format("The text would have {} bytes; the limit is {} "
                                           "(max_line_bytes). Send fewer tokens at a time.",
                                           bytes, limits_.max_line_bytes),
                               "tokens");
        }
        text = model_.tokenizer.decode(tokens);
    };
    worker_.run(tokens.size(), decode, yield);
    return text;
}

std::vector<Token> Service::prepare(const PromptRequest& request, Call& call,
                                    const pipe::Yield& yield) {
    call.limit_time(limits_.request_timeout);
    call.limit_time(request.timeout);
    const auto* text = std::get_if<std::string>(&request.prompt);
    std::vector<Token> prompt =
        text ? tokenize(*text, yield) : std::get<std::vector<Token>>(request.prompt);
    call.check();
    return prompt;
}

}  // namespace coild::daemon
