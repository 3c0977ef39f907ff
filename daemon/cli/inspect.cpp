#include "pipe/pack/inspect.h"

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/schema/types.h"

namespace coild::daemon {

Command inspect_command() {
    const auto json = std::make_shared<bool>(false);
    return {.name = "inspect",
            .help = "Check a pack and print what it holds",
            .arguments = {{"FILE", "The pack", true}},
            .options = {field("json", *json, types::boolean(), "Print it as JSON")},
            .run = [json](const Invocation& invocation) {
                pipe::inspect_pack(invocation.arguments.at(0), *json, std::cout);
            }};
}

}  // namespace coild::daemon
