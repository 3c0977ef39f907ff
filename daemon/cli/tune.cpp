#include "pipe/bench/tune.h"

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"

namespace coild::daemon {

Command tune_command() {
    using namespace types;
    const auto options = std::make_shared<pipe::TuneOptions>();
    return {.name = "tune",
            .help = "Try tile sizes on this device and store the fastest",
            .source = Command::Source::local,
            .options = {field("rounds", options->rounds, integer(1, 1000),
                              "Timed rounds for each shape"),
                        field("candidates", options->candidates, integer(1, 1000),
                              "The most shapes to try")},
            .run = [options](const Invocation& invocation) {
                pipe::Runtime runtime;
                const pipe::Source model =
                    open_model(invocation.config, runtime.workers(), ProgressBar().callback());
                pipe::run_tune(runtime.device(invocation.config.engine), runtime.workers(), model,
                               invocation.config.engine, *options, std::cout);
            }};
}

}  // namespace coild::daemon
