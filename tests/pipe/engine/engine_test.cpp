#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "pipe/bench/bench.h"
#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/pipe/support/rig.h"

namespace coild::tests {
namespace {

using namespace pipe;

TEST_CASE("A bad engine option is refused, with its name, its value and the way out") {
    const RigModel tiny;
    const std::uint64_t least = context_bytes("f32");
    const std::vector<std::pair<EngineOptions, std::vector<std::string>>> cases{
        {{.device = "abacus"}, {"--device", "abacus", "There are"}},
        {{.weights = "q3"}, {"q3", "q8"}},
        {{.kv_type = "q4"}, {"--kv-type", "q4", "f16"}},
        {{.storage = "cloud"}, {"--storage", "cloud", "managed"}},
        {{.kernels = "tpu"}, {"--kernels", "tpu", "gpu"}},
        {{.depth = 0}, {"--depth is 0", "1 to"}},
        {{.depth = 1000}, {"--depth is 1000", "1 to"}},
        {{.max_tasks = 0}, {"--max-tasks is 0", "1 to"}},
        {{.max_rows = UINT32_MAX}, {"--max-rows is 4294967295", "1 to"}},
        {{.kv_memory_bytes = least - 1},
         {"--kv-memory", std::to_string(least - 1), std::to_string(least)}}};
    for (const auto& [options, words] : cases) {
        std::string message;
        try {
            const Machine machine = make_machine(tiny.model, options);
        } catch (const std::invalid_argument& error) {
            message = error.what();
        }
        for (const std::string& word : words) CHECK_THAT(message, mentions(word));
    }
}

TEST_CASE("The benchmark profiles and traces every step of the plan") {
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.profiling = true});
    const Task task{.prompt = random_tokens(9, 1), .max_tokens = 9};
    const auto before = bits_of(task, run_tasks(machine, {task}).tasks[0].results);

    const std::filesystem::path trace = tiny.folder.path() / "trace.json";
    std::ostringstream out;
    run_bench(machine,
              {.prompt_tokens = 500,
               .decode_tokens = 4,
               .tasks = 2,
               .repeats = 1,
               .profile = true,
               .json = true,
               .trace = trace},
              out);

    std::set<std::string> steps, kinds, traced;
    for (const Step& step : machine.plan.steps) {
        // So short a context leaves nothing to merge, and a step with no work is not launched.
        if (step.name.ends_with("attention_merge")) continue;
        steps.insert(step.name);
        kinds.insert(step.name.substr(step.name.find('.') + 1));
    }
    const auto events = nlohmann::json::parse(read_file(trace)).at("traceEvents");
    for (const auto& event : events) traced.insert(event.value("name", ""));
    CHECK(traced == steps);

    const auto workloads = nlohmann::json::parse(out.str()).at("workloads");
    CHECK(workloads.size() == 2);
    for (const auto& workload : workloads) {
        CHECK(workload.at("tokens_per_second").is_number());
        std::set<std::string> profiled;
        for (const auto& step : workload.at("steps")) profiled.insert(step.value("name", ""));
        CHECK(profiled == kinds);
    }
    CHECK(bits_of(task, run_tasks(machine, {task}).tasks[0].results) == before);
}

}  // namespace
}  // namespace coild::tests
