#include "pipe/bench/bench.h"

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"
#include "pipe/machine/machine.h"

namespace coild::daemon {

Command bench_command() {
    using namespace types;
    const auto options = std::make_shared<pipe::BenchOptions>();
    return {
        .name = "bench",
        .help = "Measure the engine's speed on prompts and on decoding",
        .source = Command::Source::local,
        .options =
            {field("prompt_tokens", options->prompt_tokens, integer(0),
                   "Tokens in the timed prompt"),
             field("decode_tokens", options->decode_tokens, integer(0),
                   "Tokens that each task decodes"),
             field("start_position", options->start_position, integer(0),
                   "Tokens already in the context when decoding starts"),
             field("tasks", options->tasks, integer(1, 1024), "Tasks that run together"),
             field("repeats", options->repeats, integer(1, 1000), "Runs to take the median of"),
             field("top_p", options->top_p, number(0.001, 1), "Below 1, sample with this top-p"),
             field("profile", options->profile, boolean(), "Show each step's time and speed"),
             field("trace", options->trace, text(), "Write a trace for Perfetto to this file"),
             field("json", options->json, boolean(), "Print the results as JSON")},
        .run = [options](const Invocation& invocation) {
            pipe::Runtime runtime;
            const pipe::Source model =
                open_model(invocation.config, runtime.workers(), ProgressBar().callback());
            pipe::EngineOptions plain = invocation.config.engine;
            // Random prompts lead to repetitive output, where draft tokens would inflate the speed.
            plain.speculation = 0;
            plain.profiling = options->profile || !options->trace.empty();
            pipe::Machine machine(runtime.devices(plain), runtime.workers(), model, plain,
                                  ProgressBar().callback());
            pipe::run_bench(machine, *options, std::cout);
        }};
}

}  // namespace coild::daemon
