#include <iostream>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"

namespace coild::daemon {
namespace {

Json ask(const char* op, const Invocation& invocation) {
    return Backend(invocation.config)
        .client()
        .request({{"op", op}, {"model", invocation.arguments.front()}});
}

}  // namespace

Command load_command() {
    return {.name = "load",
            .help = "Have a daemon load one of its models now",
            .source = Command::Source::daemon,
            .arguments = {{"MODEL", "Its served name", true}},
            .run = [](const Invocation& invocation) {
                std::cout << ask("load", invocation).at("model").get<std::string>()
                          << " is loaded.\n";
            }};
}

Command unload_command() {
    return {.name = "unload",
            .help = "Have a daemon unload a model once its running requests have ended",
            .source = Command::Source::daemon,
            .arguments = {{"MODEL", "Its served name", true}},
            .run = [](const Invocation& invocation) {
                const Json reply = ask("unload", invocation);
                std::cout << reply.at("model").get<std::string>()
                          << (reply.at("unloaded").get<bool>() ? " is unloaded.\n"
                                                               : " was not loaded.\n");
            }};
}

}  // namespace coild::daemon
