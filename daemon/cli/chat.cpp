#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/schema/types.h"
#include "daemon/service/request.h"
#include "model/io/file.h"

namespace coild::daemon {
namespace {

struct ChatOptions {
    GenerateRequest request;  ///< Filled only to check the flags before a model is loaded.
    std::optional<std::string> system;
};

/// Like std::getline, but it does not let a line fill the memory.
bool read_line(std::string& line, std::uint64_t max_bytes) {
    line.clear();
    for (char byte = 0; std::cin.get(byte) && byte != '\n';) {
        if (line.size() == max_bytes) {
            throw std::runtime_error(
                fmt::format("The line is longer than {} bytes (max_line_bytes).", max_bytes));
        }
        line += byte;
    }
    return std::cin || !line.empty();
}

/// The next line that is not blank, or nothing at the end of the input.
std::optional<std::string> read_turn(bool interactive, std::uint64_t max_bytes) {
    for (std::string line;;) {
        if (interactive) std::cerr << "> ";
        if (!read_line(line, max_bytes)) return std::nullopt;
        if (line.ends_with('\r')) line.pop_back();
        const std::string_view text = model::without_bom(line);
        if (!model::trimmed(text).empty()) return std::string(text);
    }
}

/// Prints the reply as it comes. Both turns are added to `messages`, unless this throws.
void take_turn(Client& client, Json request, Json& messages, const std::string& text) {
    request["messages"] = messages;
    request["messages"].push_back({{"role", "user"}, {"content", text}});
    std::string answer;
    const Json last = client.request(request, [&](const Json& reply, const std::string& /*line*/) {
        const auto& piece = reply.at("text").get_ref<const std::string&>();
        answer += piece;
        std::cout << piece << std::flush;
    });
    std::cout << '\n' << std::flush;
    if (last.at("finish_reason") == "length")
        std::cerr << "(Cut short by --max-tokens or the context.)\n";
    messages = std::move(request["messages"]);
    messages.push_back({{"role", "assistant"}, {"content", answer}});
}

void run_chat(const ChatOptions& options, const Invocation& invocation) {
    Json request = invocation.options;
    request.erase("system");
    request["op"] = "generate";
    request["stream"] = true;
    Json opening = Json::array();
    if (options.system) opening.push_back({{"role", "system"}, {"content", *options.system}});

    Backend backend(invocation.config);
    const bool interactive = isatty(STDIN_FILENO) == 1;
    if (interactive) std::cerr << "/clear starts anew, and Ctrl-D leaves.\n";
    Json messages = opening;
    while (const auto text = read_turn(interactive, invocation.config.limits.max_line_bytes)) {
        if (*text == "/clear") {
            messages = opening;
            continue;
        }
        try {
            take_turn(backend.client(), request, messages, *text);
        } catch (const RequestRefused& error) {
            if (!interactive) throw;
            std::cerr << "coild: " << error.what() << '\n';
        }
    }
    if (interactive) std::cerr << '\n';
}

}  // namespace

Command chat_command() {
    const auto options = std::make_shared<ChatOptions>();
    const Fields fields = omit(fields_of(options->request),
                               {"prompt", "prompts", "messages", "tools", "tool_choice",
                                "parallel_tool_calls", "add_generation_prompt", "n", "stream",
                                "score_prompt", "logprobs", "top_logprobs", "entropy", "labels"});
    return {
        .name = "chat",
        .help = "Talk with a model, one line for each turn",
        .source = Command::Source::local_or_daemon,
        .options =
            Fields{field("system", options->system, types::text(), "The system message")} + fields,
        .run = [options](const Invocation& invocation) { run_chat(*options, invocation); }};
}

}  // namespace coild::daemon
