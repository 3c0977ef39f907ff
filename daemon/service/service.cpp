#include "daemon/service/service.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "daemon/service/request_log.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_logged_tokens = 1024;

constexpr std::uint32_t owners_connections = 8;

bool is_owner(const Peer& peer) {
    return peer.user == geteuid() || peer.user == uid_t{0};
}

/// Below 2^53, so that it survives a client that reads every number as a double.
std::int64_t random_seed() {
    std::random_device entropy("/dev/urandom");
    return std::uniform_int_distribution<std::int64_t>(0, (std::int64_t{1} << 53) - 1)(entropy);
}

}  // namespace

Service::Service(const std::string& name, pipe::LoadedModel& model, Chat chat, Policy policy,
                 const pipe::Executor& executor)
    : name_(model::repair_utf8(name)),  // A folder's name need not be UTF-8.
      model_(model.model()),
      chat_(std::move(chat)),
      engine_(model.info()),
      pipeline_(model.pipeline()),
      admin_(model),
      tasks_(model_, engine_.context),
      worker_(executor) {
    set_policy(std::move(policy));
}

void Service::set_policy(Policy policy) {
    policy_ = std::move(policy);
    queue_.set_capacity(engine_.options.max_tasks + limits().max_queue);
}

pipe::ClientId Service::add_client(Peer peer) {
    // The owner can always get in to see what the others are doing.
    const auto has_reserved_place = [&] {
        return is_owner(peer) && std::ranges::count_if(peers_, [](const auto& entry) {
                                     return is_owner(entry.second);
                                 }) < std::min(owners_connections, limits().max_connections);
    };
    if (clients() >= limits().max_connections && !has_reserved_place()) {
        metrics_.add_error(errors::too_many_connections);
        throw RequestError(errors::too_many_connections,
                           fmt::format("The daemon has its {} connections (max_connections). Send "
                                       "several requests on one, or try again later.",
                                       limits().max_connections));
    }
    peers_.emplace(++last_client_, std::move(peer));
    return last_client_;
}

void Service::remove_client(pipe::ClientId client) {
    peers_.erase(client);
    pipeline_.set_paused(client, false);
}

void Service::authorise(std::string_view key) const {
    if (policy_.api_keys.empty()) return;
    const bool is_api_key = policy_.api_keys.contain(key);
    const bool is_admin_key = policy_.admin_keys.contain(key);
    if (is_api_key || is_admin_key) return;
    throw RequestError(errors::unauthorized, key.empty()
                                                 ? "This daemon needs an API key."
                                                 : "This daemon does not know that API key.");
}

Admin& Service::admin(pipe::ClientId client, std::string_view key) {
    if (is_owner(peer(client)) || policy_.admin_keys.contain(key)) return admin_;
    throw RequestError(errors::forbidden,
                       "Administration is only for root or the daemon's own user on its Unix "
                       "socket, or for a client with an admin key (admin_key_file).");
}

void Service::report(std::string_view protocol, std::string_view op, const Call& call,
                     const RequestError* error) {
    metrics_.add_request(protocol, op, call.age());
    if (error) metrics_.add_error(error->code);
    log_request(protocol, op, peer(call.client()).name, call, error, policy_.log_prompts);
}

Generation Service::generate(const GenerateRequest& request, Call& call, const pipe::Yield& yield) {
    Queue::BufferViews places = queue_.admit(request.n);
    std::vector<Token> prompt = prepare(request, call, yield);
    const std::int64_t seed = request.seed ? *request.seed : random_seed();
    pipe::Task task = tasks_.build(request, std::move(prompt), seed);
    if (request.form) task.automaton = compile(*request.form, call, yield);
    return start({std::move(task), std::move(places), request.n, request.stop, request.stream,
                  request.opens_text()},
                 call);
}

Summary Service::score(const ScoreRequest& request, Call& call, const pipe::Yield& yield) {
    Queue::BufferViews places = queue_.admit(1);
    pipe::Task task = tasks_.build(request, prepare(request, call, yield));
    return start({std::move(task), std::move(places)}, call).result(yield);
}

Generation Service::embed(const EmbedRequest& request, Call& call, const pipe::Yield& yield) {
    Queue::BufferViews places = queue_.admit(1);
    return start({tasks_.build(request, prepare(request, call, yield)), std::move(places)}, call);
}

std::vector<Token> Service::tokenize(const std::string& text, Call& call,
                                     const pipe::Yield& yield) {
    std::vector<Token> tokens;
    const auto encode = [&] { tokens = model_.tokenizer.encode_prompt(text); };
    worker_.run(text.size(), encode, yield, &call);
    return tokens;
}

std::string Service::detokenize(const std::vector<Token>& tokens, Call& call,
                                const pipe::Yield& yield) {
    std::string text;
    const std::uint64_t max_bytes = limits().max_line_bytes;  // The worker must not race a reload.
    const auto decode = [&] {
        tasks_.check_tokens(tokens, "tokens");
        // A token may stand for a hundred bytes, so a short request can ask for a huge reply.
        std::size_t bytes = 0;
        for (const Token token : tokens) bytes += model_.tokenizer.bytes(token).size();
        if (bytes > max_bytes) {
            throw RequestError(errors::too_large,
                               fmt::format("The text would have {} bytes; the limit is {} "
                                           "(max_line_bytes). Send fewer tokens at a time.",
                                           bytes, max_bytes),
                               "tokens");
        }
        text = model_.tokenizer.decode(tokens);
    };
    worker_.run(tokens.size(), decode, yield, &call);
    return text;
}

Generation Service::start(Order order, Call& call) {
    if (policy_.log_prompts) {
        const std::span prompt(order.task.prompt);
        call.usage().prompt =
            model_.tokenizer.decode(prompt.first(std::min(prompt.size(), max_logged_tokens)));
    }
    return {pipeline_, model_, metrics_, call, std::move(order)};
}

std::vector<Token> Service::prepare(const PromptRequest& request, Call& call,
                                    const pipe::Yield& yield) {
    call.limit_time(limits().request_timeout);
    call.limit_time(request.timeout);
    std::vector<Token> prompt;
    if (!request.conversation.messages.empty()) {
        // A template may do much work for a short conversation.
        const std::size_t bytes = bytes_of(request.conversation);
        auto tokens = bytes <= Worker::small_input_bytes
                          ? chat_.encode_if_quick(request.conversation)
                          : std::nullopt;
        if (!tokens)
            worker_.run_aside(
                bytes, [&] { tokens = chat_.encode(request.conversation); }, yield, &call);
        prompt = std::move(*tokens);
    } else if (const auto* text = std::get_if<std::string>(&request.prompt)) {
        tasks_.check_length(*text);
        prompt = tokenize(*text, call, yield);
    } else {
        prompt = std::get<std::vector<Token>>(request.prompt);
    }
    call.check();
    return prompt;
}

Automata::Pointer Service::compile(const OutputForm& form, Call& call, const pipe::Yield& yield) {
    Automata::Pointer automaton = automata_.find(form.constraint);
    if (automaton) return automaton;
    worker_.run_slow([&] { automaton = automata_.find_or_compile(form); }, yield, &call);
    call.check();
    return automaton;
}

}  // namespace coild::daemon
