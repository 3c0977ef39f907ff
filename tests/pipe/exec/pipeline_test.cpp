#include "pipe/exec/pipeline.h"

#include "pipe/exec/cycle.h"
#include "tests/catch.h"
#include "tests/pipe/support/rig.h"

namespace coild::tests {
namespace {

using namespace pipe;

Task greedy_task(std::size_t prompt_length, std::uint32_t max_tokens, ClientId client = 0) {
    return {.client = client,
            .prompt = random_tokens(prompt_length, max_tokens),
            .max_tokens = max_tokens,
            .sampling = {.temperature = 0}};
}

TEST_CASE("Cycle n+1 is enqueued before cycle n is back, unless the depth is 1") {
    const std::uint32_t depth = GENERATE(1, 2, 8), cycles = 20;
    CAPTURE(depth);
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.depth = depth, .profiling = true});
    Rig rig(machine);
    struct Seen {
        cl_ulong first_queued_ns, last_queued_ns, end_ns;
        std::uint32_t enqueued;
    };
    std::vector<Seen> seen;
    rig.pipeline().observe([&](const Cycle& cycle) {
        seen.push_back({cycle.events().front().getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>(),
                        cycle.events().back().getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>(),
                        cycle.events().back().getProfilingInfo<CL_PROFILING_COMMAND_END>(),
                        machine.cycles});
    });

    // The device is held back at first, so that the order does not depend on who is quicker.
    const Device& device = machine.last.device;
    cl::UserEvent gate(device.context());
    const Events gates{gate};
    device.queue().enqueueBarrierWithWaitList(&gates);
    rig.submit(greedy_task(5, cycles));
    rig.poll();
    CHECK(rig.pipeline().stats().cycles_queued == depth);
    CHECK(seen.empty());
    gate.setStatus(CL_COMPLETE);
    rig.run_until_idle();

    REQUIRE(seen.size() == cycles);
    for (std::uint32_t n = 0; n < cycles; n++) {
        CAPTURE(n);
        CHECK(seen[n].enqueued == std::min(n + depth, cycles));
        if (n < depth) CHECK(seen[n].last_queued_ns < seen[0].end_ns);
        if (n >= depth) CHECK(seen[n].first_queued_ns >= seen[n - depth].end_ns);
    }
}

TEST_CASE("A task that fills the context touches nothing past it") {
    constexpr std::uint32_t context = RigModel::context;
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.storage = "shared", .depth = 8, .max_tasks = 2});
    const PageBuffers pages = machine.last.pages.buffers();
    const auto next_tokens = pages[page::tokens].as<Token>() + context;
    const auto next_table =
        pages[page::tables].as<Token>() + kernels::slot_tables * context / kernels::kv_block_tokens;
    for (const auto& canary : {next_tokens, next_table}) fill(canary, -7);

    Task scoring = greedy_task(context, 0);
    scoring.score_from = 1;
    for (const Task& task : {greedy_task(1, context - 1), greedy_task(context - 1, 1), scoring}) {
        std::uint32_t min_position = 0;
        const FinishedTasks finished = run_tasks(machine, {task}, [&](const Cycle& cycle) {
            min_position = std::max(min_position, cycle.batch()[0].min_position);
        });
        CHECK(finished.tasks[0].finish == Finish::length);
        CHECK(finished.tasks[0].results.size() ==
              (task.score_from ? context - 1 : task.max_tokens));
        CHECK(min_position == context - 1);
    }
    for (const auto& canary : {next_tokens, next_table})
        CHECK(std::ranges::all_of(canary.host(), [](Token token) { return token == -7; }));
}

TEST_CASE("A running pipeline") {
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.depth = 4, .max_tasks = 1});
    const Task task = greedy_task(20, 40, 1);
    const auto expected = bits_of(task, run_tasks(machine, {task}).tasks[0].results);
    {
        INFO("lets a handler cancel its own task and submit the next, which takes the same slot");
        Rig rig(machine);
        int calls = 0;
        const FinishedTask* next = nullptr;
        TaskId id = 0;
        id = rig.pipeline().submit(greedy_task(3, 90), [&](const TaskOutput&) {
            calls++;
            rig.pipeline().cancel(id);
            next = &rig.submit(task);
        });
        rig.run_until_idle();
        REQUIRE(calls == 1);
        CHECK(bits_of(task, next->results) == expected);
        CHECK(rig.pipeline().stats().cycles == 4 + 40);
    }
    {
        INFO("gives a paused client's slot to another, and resumes it with the same bits");
        Rig rig(machine);
        const FinishedTask& paused = rig.submit(task);
        rig.run_until([&] { return paused.results.size() >= 10; });
        rig.pipeline().set_paused(1, true);
        const FinishedTask& other = rig.submit(greedy_task(5, 5));
        rig.run_until([&] { return other.finish == Finish::length; });
        CHECK(paused.finish == Finish::none);
        rig.pipeline().set_paused(1, false);
        rig.run_until_idle();
        CHECK(bits_of(task, paused.results) == expected);
    }
    {
        INFO("refuses a task that would leave its buffers, and goes on");
        Rig rig(machine);
        const std::vector<Token> many(kernels::max_sequence_words, 1);
        for (const auto& spoil : std::vector<std::function<void(Task&)>>{
                 [](Task& bad) { bad.prompt.clear(); }, [](Task& bad) { bad.prompt[3] = -1; },
                 [](Task& bad) { bad.prompt[3] = 300; }, [](Task& bad) { bad.max_tokens = 0; },
                 [](Task& bad) { bad.max_tokens = RigModel::context - 19; },
                 [](Task& bad) { bad.max_tokens = UINT32_MAX; },
                 [](Task& bad) { bad.score_from = 0; }, [](Task& bad) { bad.stops.resize(1); },
                 [&](Task& bad) { bad.stops = {many}; },
                 [](Task& bad) {
                     bad.sampling.bad_words = {{1, 300}};
                 },
                 [](Task& bad) {
                     bad.sampling.logit_bias = {{-1, 1.F}};
                 },
                 [](Task& bad) { bad.sampling.logit_bias.resize(kernels::max_logit_biases + 1); },
                 [](Task& bad) { bad.labels = {300}; },
                 [](Task& bad) { bad.labels.resize(kernels::max_labels + 1); },
                 [](Task& bad) { bad.top_logprobs = kernels::max_top_logprobs + 1; }}) {
            Task bad = task;
            spoil(bad);
            CHECK_THROWS_AS(rig.submit(bad), std::invalid_argument);
        }
        CHECK(bits_of(task, rig.run(task).results) == expected);
    }
}

}  // namespace
}  // namespace coild::tests
