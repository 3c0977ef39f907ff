#pragma once

namespace coild::daemon {

/// Returns the exit status: 0, 1 for a failure, 2 for bad usage.
int run_command_line(int argc, char** argv);

}  // namespace coild::daemon
