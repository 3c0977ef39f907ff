#include "daemon/cli/chat_session.h"

#include <algorithm>
#include <iostream>

#include <fmt/format.h>

#include "daemon/cli/reply_printer.h"
#include "daemon/schema/error.h"

namespace coild::daemon {
namespace {

/// The API's own defaults draw from the whole distribution, where a small model soon meets a token
/// that it cannot recover from. These fill in what neither the user nor the model has chosen.
Json chat_sampling(const Json& options, const Json& own) {
    const auto is_chosen = [&](const char* name) {
        return options.contains(name) || own.contains(name);
    };
    Json sampling = Json::object();
    if (!is_chosen("temperature")) sampling["temperature"] = 0.6;
    if (!is_chosen("top_k") && !is_chosen("top_p") && !is_chosen("min_p")) sampling["min_p"] = 0.1;
    return sampling;
}

}  // namespace

ChatSession::ChatSession(Client& client, Json options, std::optional<std::string> system)
    : client_(client), options_(std::move(options)), system_(std::move(system)) {
    choose_model("");
}

void ChatSession::choose_model(const std::string& name) {
    Json request{{"op", "load"}};
    if (!name.empty()) request["model"] = name;
    const Json status = client_.request(request);
    model_ = status.at("model");
    context_ = status.at("context");
    sampling_ = chat_sampling(options_, status.at("sampling"));
}

void ChatSession::say(const std::string& text) {
    Json::array_t turns = turns_;
    turns.push_back({{"role", "user"}, {"content", text}});
    std::size_t dropped = 0;
    for (; turns.size() > 1 && !leaves_room(turns); dropped++)
        turns.erase(turns.begin(), turns.begin() + 2);

    std::string answer;
    ReplyPrinter printer;
    const auto print = [&](const Json& reply, const std::string& /*line*/) {
        if (const std::size_t count = std::exchange(dropped, 0); count != 0) {
            std::cerr << fmt::format("(The context is full, so the oldest {} dropped.)\n",
                                     count == 1 ? "turn was" : fmt::format("{} turns were", count));
        }
        answer += reply.at("text").get_ref<const std::string&>();
        printer.print(reply);
    };
    Json request = request_for(turns);
    request["id"] = Client::interruptible_id;
    request["stream"] = true;
    const Json last = client_.request(std::move(request), print);
    std::cout << '\n' << std::flush;
    if (last.at("finish_reason") == "length")
        std::cerr << "(Cut short by --max-tokens or the context.)\n";
    if (last.at("finish_reason") == "cancelled") std::cerr << "(Stopped.)\n";
    turns.push_back({{"role", "assistant"}, {"content", answer}});
    turns_ = std::move(turns);
}

Json ChatSession::request_for(const Json::array_t& turns) const {
    Json request = options_;
    request.update(sampling_);
    request["op"] = "generate";
    request["model"] = model_;
    Json& messages = request["messages"] = turns;
    if (system_) messages.insert(messages.begin(), Json{{"role", "system"}, {"content", *system_}});
    return request;
}

/// Whether the reply could be as long as the user allows, or else a quarter of the context.
bool ChatSession::leaves_room(const Json::array_t& turns) {
    const std::uint32_t room = std::min(options_.value("max_tokens", context_), context_ / 4);
    Json request = request_for(turns);
    request["max_tokens"] = request["min_tokens"] = 0;  // This only counts the tokens.
    try {
        const Json reply = client_.request(std::move(request));
        return reply.at("usage").at("prompt_tokens").get<std::uint32_t>() + room <= context_;
    } catch (const RequestRefused& error) {
        if (error.code != errors::context_exceeded.name) throw;
        return false;
    }
}

}  // namespace coild::daemon
