#include "pipe/engine/runtime.h"

#include "tests/catch.h"
#include "tests/pipe/support/rig.h"

namespace coild::tests {
namespace {

using namespace pipe;

Task sampled_task(std::uint32_t max_tokens) {
    return {.prompt = random_tokens(5, 1), .max_tokens = max_tokens, .sampling = {.seed = 3}};
}

/// The bits that a model gives in a runtime of its own.
std::vector<std::uint32_t> bits_alone(const RigModel& tiny, const Task& task) {
    Runtime runtime;
    Machine machine(runtime.device({}), runtime.workers(), tiny.model, {}, {});
    return bits_of(task, run_tasks(machine, {task}).tasks[0].results);
}

TEST_CASE("Two models on one device give their own bits, and one unloads while the other runs") {
    const RigModel gpt2("gpt2"), qwen("qwen3");
    const Task brief = sampled_task(20), lengthy = sampled_task(90);
    const auto expected_brief = bits_alone(gpt2, brief),
               expected_lengthy = bits_alone(qwen, lengthy);

    Runtime runtime;
    const Device& device = runtime.device({});
    // Without draft tokens the two tasks advance in step, one token in each cycle.
    const EngineOptions options{.speculation = 0};
    std::shared_ptr staying = runtime.load(model::open_model(qwen.folder.path()), options, {});
    const std::uint64_t bytes_of_one = device.allocated_bytes();
    const std::weak_ptr leaving = runtime.load(model::open_model(gpt2.folder.path()), options, {});
    CHECK(&staying->machine().last.device == &leaving.lock()->machine().last.device);
    CHECK(device.allocated_bytes() >= bytes_of_one + leaving.lock()->info().weight_bytes);

    std::vector<TokenResult> brief_results, lengthy_results;
    std::size_t results_at_unload = 0, results_when_freed = 0;
    leaving.lock()->pipeline().submit(brief, [&](const TaskOutput& output) {
        brief_results.insert(brief_results.end(), output.results.begin(), output.results.end());
        if (output.finish == Finish::none) return;
        results_at_unload = lengthy_results.size();
        runtime.unload(*leaving.lock());
    });
    staying->pipeline().submit(lengthy, [&](const TaskOutput& output) {
        lengthy_results.insert(lengthy_results.end(), output.results.begin(), output.results.end());
        if (results_when_freed == 0 && leaving.expired())
            results_when_freed = lengthy_results.size();
        if (output.finish != Finish::none) runtime.stop();
    });
    runtime.run();

    CHECK(bits_of(brief, brief_results) == expected_brief);
    CHECK(bits_of(lengthy, lengthy_results) == expected_lengthy);
    CHECK(results_at_unload > 0);
    CHECK((results_when_freed > 0 && results_when_freed < lengthy.max_tokens));
    // The pipeline that ran has a table of launches besides what was loaded.
    CHECK(device.allocated_bytes() - bytes_of_one < 32 << 10);
    staying.reset();
    CHECK(device.allocated_bytes() == 0);
}

TEST_CASE("Options share a device only if they come to the same storage") {
    Runtime runtime;
    const Device& usual = runtime.device({});
    CHECK(&runtime.device({.storage = std::string(storage_name(usual.storage()))}) == &usual);
    CHECK(&runtime.device({.storage = "managed"}) != &usual);
}

}  // namespace
}  // namespace coild::tests
