#include <fmt/core.h>

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"
#include "model/io/error.h"
#include "pipe/pack/write.h"

namespace coild::daemon {

Command pack_command() {
    using namespace types;
    const auto options = std::make_shared<pipe::PackOptions>();
    return {.name = "pack",
            .help = "Write a model and its compiled kernels into one file that starts at once",
            .source = Command::Source::local,
            .options = {field("output", options->output, text(), "The file to write"),
                        field("no_kernels", options->no_kernels, boolean(),
                              "Leave out the kernels, which suit this device alone")},
            .run = [options](const Invocation& invocation) {
                if (options->output.empty())
                    throw std::invalid_argument("Give --output, such as --output gpt2.pack.");
                pipe::Runtime runtime;
                const pipe::Source model =
                    open_model(invocation.config, runtime.workers(), ProgressBar().callback());
                pipe::write_pack(runtime.device(invocation.config.engine), runtime.workers(), model,
                                 invocation.config.engine, *options, ProgressBar().callback());
                std::cout << fmt::format("Wrote {} bytes to {}\n",
                                         model::with_commas(file_size(options->output)),
                                         options->output.string());
            }};
}

}  // namespace coild::daemon
