#include "pipe/check/check.h"

#include <iostream>

#include "daemon/cli/command.h"
#include "pipe/engine/runtime.h"

namespace coild::daemon {

Command check_command() {
    return {.name = "check",
            .help = "Test a device's kernels against known checksums, and measure it",
            .source = Command::Source::device,
            .run = [](const Invocation& invocation) {
                std::cout << "coild " COILD_VERSION "\n";
                pipe::Runtime runtime;
                if (!pipe::run_check(runtime, invocation.config.engine, std::cout))
                    throw std::runtime_error(
                        "Some results differ. Please report this, with all of the output.");
                std::cout << "\nAll results are as they should be.\n";
            }};
}

}  // namespace coild::daemon
