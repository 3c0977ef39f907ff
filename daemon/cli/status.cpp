#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/schema/types.h"

namespace coild::daemon {

Command status_command() {
    const auto one_line = std::make_shared<bool>(false);
    return {.name = "status",
            .help = "Show a daemon's model, device, load and limits",
            .source = Command::Source::local_or_daemon,
            .options = {field("json", *one_line, types::boolean(), "Print the JSON on one line")},
            .run = [one_line](const Invocation& invocation) {
                Json status = Backend(invocation.config).client().request({{"op", "status"}});
                status.erase("id");
                status.erase("done");
                std::cout << status.dump(*one_line ? -1 : 2) << '\n';
            }};
}

}  // namespace coild::daemon
