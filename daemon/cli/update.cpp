#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/schema/types.h"

namespace coild::daemon {
namespace {

struct UpdateOptions {
    UpdateRequest request;
    bool json = false;
};

void send_update(const UpdateOptions& options, const Invocation& invocation) {
    const bool revert = options.request.revert;
    if (invocation.arguments.empty() != revert)
        throw std::invalid_argument("Give either a PATH or --revert.");
    Json request{{"op", "update"}, {"revert", revert}};
    if (!options.request.model.empty()) request["model"] = options.request.model;
    if (!revert) request["path"] = path_for_daemon(invocation.arguments.front());
    const Json reply = Backend(invocation.config).client().request(request);
    if (options.json) {
        std::cout << reply.dump() << '\n';
        return;
    }
    std::cout << fmt::format("weights_version {} (was {}); {} tensors changed, {} bytes sent\n",
                             reply.at("weights_version").get<std::string>(),
                             reply.at("previous_version").get<std::string>(),
                             reply.at("changed_tensors").dump(), reply.at("sent_bytes").dump());
    if (revert) return;
    std::cout
        << "This lasts until the daemon stops. To make it permanent, add the path to \"updates\" "
           "in the daemon's config, or make a new pack with `coild pack --updates PATH`.\n";
}

}  // namespace

Command update_command() {
    const auto options = std::make_shared<UpdateOptions>();
    const Fields fields = fields_of(options->request);
    return {.name = "update",
            .help = "Give a running daemon new weights",
            .source = Command::Source::daemon,
            .arguments = {{"PATH", "A checkpoint, a file of some tensors or a LoRA adapter"}},
            .options =
                omit(fields, {"path"}) +
                Fields{model_field(options->request),
                       field("json", options->json, types::boolean(), "Print the reply as JSON")},
            .run = [options](const Invocation& given) { send_update(*options, given); }};
}

}  // namespace coild::daemon
