#include "daemon/service/service.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/service/random.h"
#include "daemon/service/reply_plan.h"
#include "daemon/service/request_log.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_logged_tokens = 1024;

/// A user or an address can open this many connections even when others have filled the limit.
constexpr std::uint32_t assured_connections = 8;

bool is_owner(const Peer& peer) {
    return peer.user == geteuid() || peer.user == uid_t{0};
}

/// Stops and bad words cost work for each prompt, so a short request could otherwise ask for much.
void check_repeated_words(const GenerateRequest& request) {
    constexpr std::size_t max_bytes = std::size_t{1} << 20;
    std::size_t bytes = 0;
    for (const std::string& stop : request.stop) bytes += stop.size();
    for (const TextOrTokens& word : request.bad_words)
        bytes += std::visit([](const auto& items) { return items.size(); }, word);
    if (request.prompts.size() == 1 || bytes * request.prompts.size() <= max_bytes) return;
    throw RequestError(
        errors::invalid_request,
        fmt::format(R"("stop" and "bad_words" have {} bytes for each of {} prompts; )"
                    "the limit is {} in all. Split the request.",
                    bytes, request.prompts.size(), max_bytes),
        std::string(request.prompts_field));
}

}  // namespace

Service::Service(ModelRegistry& models, Policy policy, pipe::WorkerPool& workers)
    : models_(models),
      policy_(std::move(policy)),
      jobs_(workers, policy_.limits),
      metrics_(models.catalog()) {}

/// At the limit, a peer with few connections still gets in, until the total passes the limit by an
/// eighth. Root and the daemon's own user get their few even then.
bool Service::has_room_for(const Peer& peer) const {
    const std::uint32_t limit = limits().max_connections;
    if (clients() < limit) return true;
    if (clients() >= limit + limit / 8 && !is_owner(peer)) return false;
    const auto held = std::ranges::count_if(peers_, [sender = peer.sender()](const auto& entry) {
        return entry.second.sender() == sender;
    });
    return held < std::min(assured_connections, limit);
}

pipe::ClientId Service::add_client(Peer peer) {
    if (!has_room_for(peer)) {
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
    set_paused(client, false);
}

void Service::set_paused(pipe::ClientId client, bool paused) {
    if (paused)
        paused_.insert(client);
    else
        paused_.erase(client);
    for (const auto& model : models_.loaded()) model->pipeline().set_paused(client, paused);
}

void Service::authorise(RequestHandle& handle, std::string_view key) const {
    if (policy_.api_keys.empty()) return;
    // Both sets are always searched, so that the time taken says nothing about the key.
    const bool is_api_key = policy_.api_keys.contain(key);
    const bool is_admin_key = policy_.admin_keys.contain(key);
    if (is_api_key || is_admin_key) return handle.set_sender(Keys::id_of(key));
    throw RequestError(errors::unauthorized, key.empty()
                                                 ? "This daemon needs an API key."
                                                 : "This daemon does not know that API key.");
}

void Service::authorise_admin(pipe::ClientId client, std::string_view key) const {
    if (is_owner(peer(client)) || policy_.admin_keys.contain(key)) return;
    throw RequestError(errors::forbidden,
                       "Administration is only for root or the daemon's own user on its Unix "
                       "socket, or for a client with an admin key (admin_key_file).");
}

// A request that even an idle daemon would refuse must not get an error that says to try again.
std::uint32_t Service::count_tasks(const PromptRequest& request, std::uint32_t n) const {
    const std::size_t tasks = request.prompts.size() * n;
    const std::uint32_t in_flight = limits().max_in_flight;
    const std::uint32_t capacity = task_capacity(*models_.catalog().find(request.model).entry);
    if (request.prompts.size() > 1 && tasks > std::min(in_flight, capacity)) {
        throw RequestError(
            errors::invalid_request,
            fmt::format("The request needs {} tasks, one for each choice of each prompt; the limit "
                        "is {} ({}). Split it.",
                        tasks, std::min(in_flight, capacity),
                        capacity < in_flight ? "max_tasks and max_queue" : "max_in_flight"),
            std::string(request.prompts_field));
    }
    if (n > in_flight) {
        throw RequestError(
            errors::invalid_request,
            fmt::format(
                R"("n" is {}, but a connection may have {} choices in flight (max_in_flight).)", n,
                in_flight),
            "n");
    }
    return static_cast<std::uint32_t>(tasks);
}

std::shared_ptr<ServedModel> Service::model_for(const ModelRequest& request, RequestHandle& handle,
                                                const pipe::Yield& yield) {
    ModelUse& use = handle.use();
    if (use.model) return use.model;
    const NamedModel named = models_.catalog().find(request.model);
    use.name = named.name;
    use = models_.acquire(named, limits().max_queue, handle, yield);
    // A model that has just been loaded has not been told that this client is paused.
    if (paused_.contains(handle.client())) use.model->pipeline().set_paused(handle.client(), true);
    return use.model;
}

std::shared_ptr<ServedModel> Service::model_for(const PromptRequest& request, RequestHandle& handle,
                                                const pipe::Yield& yield) {
    handle.limit_time(limits().request_timeout);
    handle.limit_time(request.timeout);
    return model_for(static_cast<const ModelRequest&>(request), handle, yield);
}

Generation Service::generate(GenerateRequest request, RequestHandle& handle,
                             const pipe::Yield& yield, Replay replay) {
    const auto model = model_for(request, handle, yield);
    model->task_builder().check_use(TaskBuilder::Use::generate);
    prepare(request, model->tokenizer());
    check_repeated_words(request);
    const auto make_task = [&](std::vector<Token> prompt) {
        const std::int64_t seed = request.seed ? *request.seed : random_seed();
        return model->task_builder().build(request, std::move(prompt), seed);
    };
    AdmittedRequest admitted = admit(model, request, request.n, make_task, handle, yield);
    ReplyPlan plan;
    const auto make_plan = [&] {
        plan =
            plan_reply(request, admitted.tasks.front().prompt, model->chat(), model->tokenizer());
    };
    jobs_.run(request.tools.list.json.size(), make_plan, yield, &handle);
    if (plan.constraint) {
        const auto automaton = compile(*model, *plan.constraint, handle, yield);
        for (pipe::Task& task : admitted.tasks) {
            task.automaton = automaton;
            task.thought_budget = plan.thought_budget.value_or(task.thought_budget);
        }
    }
    admitted.stops = {PatternMatcher(request.stop), PatternMatcher(admitted.tasks.front().stops),
                      request.min_tokens};
    admitted.reply_rules = std::move(plan.rules);
    admitted.stream = request.stream;
    admitted.is_constrained = request.constraint.has_value();
    admitted.opens_text =
        admitted.reply_rules && !request.conversation.continues && !request.constraint;
    admitted.skips_special_tokens = request.skip_special_tokens;
    admitted.replay = std::move(replay);
    return {std::move(admitted), handle, metrics_};
}

Summary Service::score(const ScoreRequest& request, RequestHandle& handle,
                       const pipe::Yield& yield) {
    const auto model = model_for(request, handle, yield);
    model->task_builder().check_use(TaskBuilder::Use::generate);
    const auto make_task = [&](std::vector<Token> prompt) {
        return model->task_builder().build(request, std::move(prompt));
    };
    return run(model, request, make_task, handle, yield);
}

Summary Service::embed(const EmbedRequest& request, RequestHandle& handle,
                       const pipe::Yield& yield) {
    const auto model = model_for(request, handle, yield);
    model->task_builder().check_use(TaskBuilder::Use::embed);
    const auto make_task = [&](std::vector<Token> prompt) {
        return model->task_builder().build(request, std::move(prompt));
    };
    return run(model, request, make_task, handle, yield);
}

Summary Service::rerank(const RerankRequest& request, RequestHandle& handle,
                        const pipe::Yield& yield) {
    const auto model = model_for(request, handle, yield);
    model->task_builder().check_use(TaskBuilder::Use::rerank);
    const bool truncates = request.truncate || request.truncate_prompt_tokens;
    const std::string_view text =
        model->task_builder().limit_length(request.query, truncates, "query");
    std::vector<Token> query;
    const auto encode = [&] { query = model->tokenizer().encode(text); };
    jobs_.run(text.size(), encode, yield, &handle);
    const auto make_task = [&](const std::vector<Token>& document) {
        return model->task_builder().build(request, query, document);
    };
    return run(model, request, make_task, handle, yield);
}

Summary Service::run(const std::shared_ptr<ServedModel>& model, const PromptRequest& request,
                     const MakeTask& make_task, RequestHandle& handle, const pipe::Yield& yield) {
    Generation generation(admit(model, request, 1, make_task, handle, yield), handle, metrics_);
    return generation.result(yield);
}

std::vector<Token> Service::tokenize(TokenizeRequest request, RequestHandle& handle,
                                     const pipe::Yield& yield) {
    const auto model = model_for(request, handle, yield);
    offer_tools(request.conversation, request.tools);
    if (!request.conversation.messages.empty())
        return encode_conversation(request.conversation, model->chat(), jobs_, handle, yield);
    std::vector<Token> tokens;
    const auto encode = [&] {
        const model::Tokenizer& tokenizer = model->tokenizer();
        tokens = request.as_prompt ? tokenizer.encode_prompt(request.text)
                                   : tokenizer.encode(request.text);
    };
    jobs_.run(request.text.size(), encode, yield, &handle);
    return tokens;
}

std::size_t Service::count_prompt(GenerateRequest request, RequestHandle& handle,
                                  const pipe::Yield& yield) {
    TokenizeRequest counted{{request.model}};
    counted.conversation = std::move(request.conversation);
    counted.tools = std::move(request.tools);
    return tokenize(std::move(counted), handle, yield).size();
}

std::string Service::detokenize(const DetokenizeRequest& request, RequestHandle& handle,
                                const pipe::Yield& yield) {
    const auto model = model_for(request, handle, yield);
    std::string text;
    // The limit is copied because a reload may change it while a worker runs the job.
    const auto decode = [&, max_bytes = limits().max_line_bytes] {
        model->task_builder().check_tokens(request.tokens, "tokens");
        // A token may stand for a hundred bytes, so a short request can ask for a huge reply.
        std::size_t bytes = 0;
        for (const Token token : request.tokens) bytes += model->tokenizer().bytes(token).size();
        if (bytes > max_bytes) {
            throw RequestError(errors::too_large,
                               fmt::format("The text would have {} bytes; the limit is {} "
                                           "(max_line_bytes). Send fewer tokens at a time.",
                                           bytes, max_bytes),
                               "tokens");
        }
        text = model->tokenizer().decode(request.tokens);
    };
    jobs_.run(request.tokens.size(), decode, yield, &handle);
    return text;
}

void Service::report(std::string_view protocol, std::string_view op, const RequestHandle& handle,
                     const RequestError* error) {
    metrics_.add_request(handle.use().name, protocol, op, handle.age());
    if (error) metrics_.add_error(error->code);
    log_request(protocol, op, peer(handle.client()).name, handle, error, policy_.log_prompts);
}

std::string Service::metrics_text() const {
    return metrics_.text({uptime(), draining_, clients(), limits().max_queue});
}

std::uint32_t Service::task_capacity(const ModelEntry& entry) const {
    const pipe::EngineOptions& engine =
        entry.loaded ? entry.loaded->engine().options : entry.settings.engine;
    return engine.max_tasks + limits().max_queue;
}

AdmittedRequest Service::admit(const std::shared_ptr<ServedModel>& model,
                               const PromptRequest& request, std::uint32_t n,
                               const MakeTask& make_task, RequestHandle& handle,
                               const pipe::Yield& yield) {
    AdmittedRequest admitted{
        model,
        model->task_limit().reserve(handle.sender(), count_tasks(request, n),
                                    model->engine().options.max_tasks, limits().max_queue),
        n};
    admitted.tasks = tasks_for_prompts(request, *model, make_task, jobs_, handle, yield);
    if (policy_.log_prompts) {
        const std::span prompt(admitted.tasks.back().prompt);
        handle.set_logged_prompt(
            model->tokenizer().decode(prompt.first(std::min(prompt.size(), max_logged_tokens))));
    }
    return admitted;
}

AutomatonCache::Pointer Service::compile(ServedModel& model, const OutputConstraint& constraint,
                                         RequestHandle& handle, const pipe::Yield& yield) {
    AutomatonCache::Pointer automaton = model.automata().find(constraint.definition);
    if (automaton) return automaton;
    const auto job = [&] { automaton = model.automata().find_or_compile(constraint); };
    jobs_.run_slow(constraint.definition.bytes(), job, yield, handle);
    handle.check();
    return automaton;
}

}  // namespace coild::daemon
