#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/cli/text_reader.h"
#include "daemon/service/request.h"

namespace coild::daemon {
namespace {

/// Enough to keep cycles full, and well within a daemon's default limits.
constexpr std::size_t lines_in_a_request = 256, bytes_in_a_request = 256 << 10;

/// Sends lines in batches, and prints a vector for each in their order.
class LineEmbedder {
public:
    LineEmbedder(Client& client, Json options) : client_(client), options_(std::move(options)) {}

    void add(std::string line) {
        bytes_ += line.size();
        lines_.push_back(std::move(line));
        if (lines_.size() == lines_in_a_request || bytes_ >= bytes_in_a_request) flush();
    }

    void flush() {
        try {
            if (!lines_.empty()) send(lines_);
        } catch (const RequestRefused&) {
            // One at a time, those before the bad line are printed, and the error can name it.
            for (const std::string& line : lines_) send_alone(line);
        }
        lines_.clear();
        bytes_ = 0;
    }

private:
    void send(const std::vector<std::string>& lines) {
        Json request = options_;
        request["op"] = "embed";
        request["prompts"] = lines;
        client_.request(std::move(request), [&](const Json& reply, const std::string& /*line*/) {
            std::cout << to_line(reply.at("embedding")) << '\n';
            printed_++;
        });
    }

    void send_alone(const std::string& line) {
        try {
            send({line});
        } catch (const RequestRefused& error) {
            throw std::runtime_error(fmt::format("Line {}: {}", printed_ + 1, error.what()));
        }
    }

    Client& client_;
    Json options_;
    std::vector<std::string> lines_;
    std::size_t bytes_ = 0, printed_ = 0;
};

void embed_lines(const Invocation& invocation) {
    TextReader text(invocation.arguments.front());
    Backend backend(invocation.config);
    LineEmbedder embedder(backend.client(), invocation.options);
    std::optional<std::string> line;
    for (std::string piece; !(piece = text.next()).empty();) {
        if (!line) line.emplace();
        for (const char byte : piece) {
            if (byte == '\n')
                embedder.add(std::exchange(*line, ""));
            else
                *line += byte;
        }
    }
    if (line) embedder.add(*line);
    embedder.flush();
}

}  // namespace

Command embed_command() {
    const auto request = std::make_shared<EmbedRequest>();
    return {.name = "embed",
            .help = "Print an embedding for each line of a file",
            .source = Command::Source::local_or_daemon,
            .arguments = {{"FILE", "UTF-8 text, or - for standard input", true}},
            .options = omit(fields_of(*request), {"prompt", "prompts", "cache_salt", "timeout_ms"}),
            .run = [request](const Invocation& given) { embed_lines(given); }};
}

}  // namespace coild::daemon
