#include <fstream>
#include <set>

#include "pipe/engine/run_tasks.h"
#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// PoCL makes a library for each variant of a kernel, and loads it at the variant's first launch.
std::set<std::string> loaded_kernel_variants() {
    std::set<std::string> libraries;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find("/step_") != line.npos || line.find("/run_steps") != line.npos)
            libraries.insert(line.substr(line.find('/')));
    }
    return libraries;
}

TEST_CASE("No prompt length and no batch size launches a kernel that the start did not") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path());
    const model::Model model = model::open_model(folder.path());
    const EngineOptions options{.kernels = GENERATE("cpu", "gpu"), .max_tasks = 16};
    CAPTURE(options.kernels);
    Machine machine = make_machine(model, options);
    if (machine.last.device.identity().find("PoCL") == std::string::npos) return;
    const std::set<std::string> warmed = loaded_kernel_variants();
    REQUIRE_FALSE(warmed.empty());

    const auto run = [&](std::size_t count, const Task& task) {
        std::vector<Task> tasks(count, task);
        for (std::size_t i = 0; i < count; i++) tasks[i].prompt[0] = static_cast<Token>(i);
        for (const FinishedTask& finished : run_tasks(machine, tasks).tasks)
            CHECK(finished.finish == Finish::length);
    };
    for (std::uint32_t length = 1; length < engine_info(machine).context; length++)
        run(1, {.prompt = std::vector<Token>(length, 7), .max_tokens = 1});
    for (std::uint32_t count = 1; count <= options.max_tasks; count++)
        run(count, {.prompt = std::vector<Token>(9, 7), .score_from = 1, .max_tokens = 2});
    CHECK(loaded_kernel_variants() == warmed);
}

}  // namespace
}  // namespace coild::tests
