#include "pipe/engine/inspect.h"

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"
#include "model/gguf/gguf_model.h"
#include "pipe/disk/container.h"
#include "pipe/engine/runtime.h"
#include "pipe/pack/open.h"

namespace coild::daemon {

Command inspect_command() {
    struct Options {
        bool json = false;
        pipe::EngineOptions engine;
    };
    const auto options = std::make_shared<Options>();
    return {.name = "inspect",
            .help = "Print a model's graph and plan; check a pack and print what it holds",
            .arguments = {{"MODEL", "A pack, a folder, a GGUF file or a model on the hub", true}},
            .options = {field("json", options->json, types::boolean(), "Print it as JSON"),
                        field("weights", options->engine.weights,
                              types::one_of(model::weight_format_names()),
                              "The format to plan for; a pack has its own plan"),
                        field("device", options->engine.device, types::text(),
                              "The device to plan for; a pack has its own plan")},
            .run = [options](const Invocation& invocation) {
                const std::string& name = invocation.arguments.at(0);
                // Any other file than a GGUF file is taken for a pack, so that damage is named.
                if (pipe::is_pack(name) ||
                    (std::filesystem::is_regular_file(name) && !model::is_gguf(name)))
                    return pipe::inspect_pack(name, options->json, std::cout);
                pipe::Runtime runtime;
                const pipe::Source source = pipe::open_source(
                    name, "", options->engine, runtime.workers(), ProgressBar().callback());
                pipe::inspect_model(source, runtime.device(options->engine), options->engine,
                                    options->json, std::cout);
            }};
}

}  // namespace coild::daemon
