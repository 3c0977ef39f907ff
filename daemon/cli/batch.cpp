#include <iostream>

#include <fmt/format.h>

#include "daemon/app/http_protocol.h"
#include "daemon/batch/sender.h"
#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"
#include "daemon/service/random.h"

namespace coild::daemon {
namespace {

struct BatchOptions {
    std::string url;
    std::uint32_t parallel = 32;
};

void send_lines(const batch::Input& input, std::span<const batch::Line* const> lines,
                const BatchOptions& options, const Config& config, batch::Output& output) {
    batch::Destination to{options.url, config.api_key};
    for (const std::string_view ending : {"/", "/v1"})
        if (to.url.ends_with(ending)) to.url.resize(to.url.size() - ending.size());
    std::optional<Backend> backend;
    if (to.url.empty()) {
        to.url = "http://localhost";
        to.unix_socket = std::filesystem::temp_directory_path() / random_id("coild-batch");
        const std::optional<Address> address = Address::parse("unix:" + to.unix_socket);
        if (!address) throw std::runtime_error("TMPDIR is too long a path for a socket.");
        backend.emplace(config, *address, http_protocol());
    }
    ProgressBar progress;
    const auto show = [&] { progress.show("Requests", output.lines(), input.lines().size()); };
    show();
    batch::send_all(input, lines, to, options.parallel,
                    [&](const batch::Line& line, const batch::Response& response) {
                        output.add(line, response);
                        show();
                    });
}

void run_batch(const BatchOptions& options, const Invocation& invocation) {
    const batch::Input input(invocation.arguments.at(0), invocation.config.limits);
    batch::Output output(invocation.arguments.at(1), input);
    const std::size_t done_before = output.lines();
    std::vector<const batch::Line*> to_send;
    for (const batch::Line& line : input.lines()) {
        if (output.has(line)) continue;
        if (line.error)
            output.add_error(line);
        else
            to_send.push_back(&line);
    }
    if (!to_send.empty()) send_lines(input, to_send, options, invocation.config, output);
    output.sync();
    std::cout << fmt::format(
        "{} requests are done, {} of them before this run; {} have an error.\n", output.lines(),
        done_before, output.errors());
}

}  // namespace

Command batch_command() {
    const auto options = std::make_shared<BatchOptions>();
    return {
        .name = "batch",
        .help = "Answer a file of requests in OpenAI's batch format",
        .source = Command::Source::batched,
        .arguments = {{"INPUT", "JSONL, with a request on each line", true},
                      {"OUTPUT", "The results; a job that was stopped goes on from them", true}},
        .options = {field("url", options->url, types::text(),
                          "Ask the daemon at this HTTP address, and load no model here"),
                    field("parallel", options->parallel, types::integer(1, 256),
                          "Requests in flight")},
        .run = [options](const Invocation& invocation) { run_batch(*options, invocation); }};
}

}  // namespace coild::daemon
