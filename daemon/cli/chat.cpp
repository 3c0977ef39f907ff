#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/chat_session.h"
#include "daemon/cli/command.h"
#include "daemon/cli/line_editor.h"
#include "daemon/schema/types.h"
#include "daemon/service/request.h"
#include "model/io/file.h"
#include "model/io/text.h"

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

/// The next line of a pipe or a file, or nothing at its end.
std::optional<std::string> read_piped_turn(std::uint64_t max_bytes) {
    std::string line;
    if (!read_line(line, max_bytes)) return std::nullopt;
    if (line.ends_with('\r')) line.pop_back();
    return std::string(model::without_bom(line));
}

/// While this exists, Ctrl-C stops a reply, and not the program.
class Interruptible {
public:
    explicit Interruptible(const Client& client) {
        target = &client;
        struct sigaction action {};
        action.sa_handler = [](int) { target.load()->interrupt(); };
        // A second Ctrl-C ends the program, in case the daemon does not answer.
        action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
        sigaction(SIGINT, &action, &before_);
    }
    Interruptible(const Interruptible&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;
    ~Interruptible() { sigaction(SIGINT, &before_, nullptr); }

private:
    static inline std::atomic<const Client*> target;
    struct sigaction before_ {};
};

constexpr const char* chat_help =
    "/clear starts anew, /system TEXT sets the system message, and /model NAME changes the model.\n"
    "Alt-Enter starts a new line, Ctrl-C stops a reply, and Ctrl-D leaves.\n";

/// Obeys `text` if it is a command. Any other text that starts with a slash is a turn.
bool obey(const std::string& text, ChatSession& session) {
    const std::string name = text.substr(0, text.find(' '));
    const std::string rest(model::trimmed(std::string_view(text).substr(name.size())));
    if (name == "/system") {
        session.set_system(rest.empty() ? std::nullopt : std::optional(rest));
    } else if (name == "/model") {
        if (!rest.empty()) session.choose_model(rest);
        std::cerr << "(This is " << session.model() << ".)\n";
    } else if (text == "/help") {
        std::cerr << chat_help;
    } else {
        return false;
    }
    return true;
}

void chat_on_terminal(ChatSession& session, const Client& client, const Config& config) {
    const std::filesystem::path& folder = config.engine.cache_folder;
    LineEditor editor(folder.empty() ? folder : folder / "chat-history");
    std::cerr << chat_help;
    while (const auto text = editor.read()) {
        try {
            if (*text == "/clear") {
                session.clear();
            } else if (!text->empty() && !obey(*text, session)) {
                const Interruptible interruptible(client);
                session.say(*text);
            }
        } catch (const RequestRefused& error) {
            std::cerr << "coild: " << error.what() << '\n';
        }
    }
    std::cerr << '\n';
}

void run_chat(const ChatOptions& options, const Invocation& invocation) {
    Json request = invocation.options;
    request.erase("system");
    Backend backend(invocation.config);
    ChatSession session(backend.client(), request, options.system);
    if (!invocation.arguments.empty()) return session.say(invocation.arguments.front());
    if (isatty(STDIN_FILENO) == 1)
        return chat_on_terminal(session, backend.client(), invocation.config);
    while (const auto text = read_piped_turn(invocation.config.limits.max_line_bytes)) {
        if (*text == "/clear")
            session.clear();
        else if (!model::trimmed(*text).empty())
            session.say(*text);
    }
}

}  // namespace

Command chat_command() {
    const auto options = std::make_shared<ChatOptions>();
    const Fields fields =
        omit(fields_of(options->request),
             {"prompt", "prompts", "messages", "tools", "tool_choice", "parallel_tool_calls",
              "add_generation_prompt", "continue_final_message", "suffix", "n", "stream",
              "score_prompt", "logprobs", "top_logprobs", "entropy", "labels"});
    return {
        .name = "chat",
        .help = "Talk with a model, or ask it one question",
        .source = Command::Source::local_or_daemon,
        .arguments = {{"QUESTION", "Answer this, and exit"}},
        .options =
            Fields{field("system", options->system, types::text(), "The system message")} + fields,
        .run = [options](const Invocation& invocation) { run_chat(*options, invocation); }};
}

}  // namespace coild::daemon
