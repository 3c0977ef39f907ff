#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/cli/reply_printer.h"
#include "daemon/cli/text_reader.h"
#include "daemon/schema/types.h"
#include "daemon/service/request.h"

namespace coild::daemon {
namespace {

struct GenerateOptions {
    GenerateRequest request;  ///< Filled only to check the flags before a model is loaded.
    bool json = false;
};

std::string read_prompt(const std::vector<std::string>& arguments, std::uint64_t max_bytes) {
    if (arguments.empty() && isatty(STDIN_FILENO) == 1) return "";
    if (!arguments.empty() && arguments.front() != "-") return arguments.front();
    return TextReader("-").rest(max_bytes);
}

void generate_text(const GenerateOptions& options, const Invocation& invocation) {
    Json request = invocation.options;
    request.erase("json");
    request["op"] = "generate";
    if (!invocation.arguments.empty() || !request.contains("messages"))
        request["prompt"] =
            read_prompt(invocation.arguments, invocation.config.limits.max_line_bytes);
    // Several choices cannot share a terminal as they grow.
    if (!options.json) request["stream"] = options.request.n == 1;
    ReplyPrinter printer;
    Backend(invocation.config)
        .client()
        .request(request, [&](const Json& reply, const std::string& line) {
            if (options.json) {
                std::cout << line << '\n' << std::flush;
                return;
            }
            if (reply.contains("index")) std::cout << "[" << reply["index"] << "]\n";
            printer.print(reply);
            if (reply.contains("finish_reason")) std::cout << '\n' << std::flush;
        });
}

}  // namespace

Command generate_command() {
    const auto options = std::make_shared<GenerateOptions>();
    Fields fields = omit(fields_of(options->request),
                         {"prompt", "prompts", "tools", "tool_choice", "parallel_tool_calls"});
    fields.push_back(field("json", options->json, types::boolean(), "Print the replies as JSON"));
    return {
        .name = "generate",
        .help = "Continue a prompt",
        .source = Command::Source::local_or_daemon,
        .arguments = {{"PROMPT", "The text, or - for standard input"}},
        .options = std::move(fields),
        .run = [options](const Invocation& invocation) { generate_text(*options, invocation); }};
}

}  // namespace coild::daemon
