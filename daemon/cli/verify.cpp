#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/cli/text_reader.h"
#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"

namespace coild::daemon {
namespace {

Json parse_file(const std::string& name, const std::string& text, const Limits& limits) {
    try {
        return parse_request(text, limits.max_json_depth);
    } catch (const RequestError& error) {
        throw std::runtime_error(fmt::format("{}: {}", name, error.what()));
    }
}

/// A streamed reply has a line for each piece, and they are joined.
Json read_reply(const std::string& name, const Limits& limits) {
    const std::string text = TextReader(name).rest(limits.max_line_bytes);
    if (Json::accept(text) || !Json::accept(text.substr(0, text.find('\n'))))
        return parse_file(name, text, limits);
    Json reply = Json::object();
    std::istringstream lines(text);
    for (std::string line; std::getline(lines >> std::ws, line);) {
        const Json piece = parse_file(name, line, limits);
        if (!reply.empty() && member_of(piece, "index") != member_of(reply, "index"))
            throw std::runtime_error(name + " has several choices. Verify one at a time.");
        for (const auto& [key, value] : piece.items()) {
            Json& all = reply[key];
            if (all.is_array() && value.is_array())
                all.insert(all.end(), value.begin(), value.end());
            else if (key == "text" && all.is_string() && value.is_string())
                all.get_ref<std::string&>() += value.get_ref<const std::string&>();
            else
                all = value;
        }
    }
    return reply;
}

std::string explain(const Json& difference) {
    const auto side = [&](const char* name) {
        const Json& value = difference[name];
        if (value.is_null()) return std::string("its end");
        return value.is_object()
                   ? fmt::format("{} ({})", value["text"].dump(), value["token"].dump())
                   : value.dump();
    };
    const std::string kind = difference["kind"];
    const std::string place =
        kind == "text" ? "byte " + difference["offset"].dump() + " of the text"
                       : (kind == "logprob" ? "the log-probability of token " : "token ") +
                             difference["index"].dump();
    return fmt::format("Not verified: at {}, the reply has {}, and this model gives {}.", place,
                       side("given"), side("expected"));
}

void verify_files(bool as_json, const Invocation& invocation) {
    const Limits& limits = invocation.config.limits;
    const std::string& request_file = invocation.arguments.at(0);
    Json request =
        parse_file(request_file, TextReader(request_file).rest(limits.max_line_bytes), limits);
    const Json reply = read_reply(invocation.arguments.at(1), limits);
    request.erase("model");  // The flags say which.
    request.update({{"op", "verify"}, {"reply", reply}});
    const Json verdict = Backend(invocation.config).client().request(request);
    if (as_json) std::cout << to_line(verdict) << '\n';
    if (verdict["verified"] == true) {
        if (!as_json)
            std::cout << fmt::format("Verified: all {} tokens are the model's.\n",
                                     verdict["usage"]["completion_tokens"].dump());
        return;
    }
    const bool is_foreign =
        reply.contains("fingerprint") && reply["fingerprint"] != verdict["fingerprint"];
    throw std::runtime_error(explain(verdict["difference"]) +
                             (is_foreign ? " The reply has another fingerprint, so it names other "
                                           "weights, formats or another coild."
                                         : ""));
}

}  // namespace

Command verify_command() {
    const auto json = std::make_shared<bool>(false);
    return {.name = "verify",
            .help = "Check that a model gives exactly this reply to this request",
            .source = Command::Source::local_or_daemon,
            .arguments = {{"REQUEST", "A file with a request of the op generate", true},
                          {"REPLY", "A file with its reply, or - for standard input", true}},
            .options = {field("json", *json, types::boolean(), "Print the verdict as JSON")},
            .run = [json](const Invocation& invocation) { verify_files(*json, invocation); }};
}

}  // namespace coild::daemon
