#include "tests/catch.h"
#include "tests/pipe/scheduler/simulation.h"

namespace coild::tests {
namespace {

using namespace pipe;

constexpr SimulatedLimits roomy{
    .max_tasks = 8, .max_rows = 32, .max_logit_rows = 16, .kv_blocks = 64};

/// A task whose prompt is `length` times `token`.
Task run_of(Token token, std::size_t length, std::uint32_t max_tokens = 1, ClientId client = 0) {
    return {.client = client, .prompt = std::vector(length, token), .max_tokens = max_tokens};
}

TEST_CASE("A task is served whole blocks of what came before, up to its first result") {
    Simulation simulation(roomy, 2);
    CHECK(simulation.run(run_of(1, 50)).cached_tokens == 0);
    const Simulation::Record& again = simulation.run(run_of(1, 50));
    CHECK(again.cached_tokens == 48);
    CHECK(again.rows == 2);
    CHECK(simulation.run(run_of(1, 49)).cached_tokens == 48);
    CHECK(simulation.run(run_of(1, 48)).cached_tokens == 32);

    Task task = run_of(1, 50);
    task.score_from = 17;
    CHECK(simulation.run(task).cached_tokens == 16);
    task = run_of(1, 50);
    task.prompt[31] = 2;
    CHECK(simulation.run(task).cached_tokens == 16);
    CHECK(simulation.stats().cached_tokens == 48 + 48 + 32 + 16 + 16);
}

TEST_CASE("Output enters the prefix cache, for a conversation's next turn") {
    Simulation simulation(roomy, 2);
    Task task = run_of(1, 10, 30);
    const std::vector<Token> output = simulation.run(task).expected.tokens;
    task.prompt.insert(task.prompt.end(), output.begin(), output.end());
    CHECK(simulation.run(task).cached_tokens == 32);
}

TEST_CASE("Only tasks with the same salt share blocks") {
    Simulation simulation(roomy, 2);
    for (const std::uint32_t expected : {0, 32}) {
        for (const char* salt : {"", "a", "bb"}) {
            Task task = run_of(1, 40);
            task.cache_salt = salt;
            CHECK(simulation.run(task).cached_tokens == expected);
        }
    }
}

TEST_CASE("The least recently used prefix goes first, from its end") {
    Simulation simulation({1, 32, 16, 6}, 2);
    for (const Token token : {1, 2, 1}) simulation.run(run_of(token, 33));
    // Four blocks are cached and two are free, so this takes one from the cache.
    simulation.run(run_of(3, 33));
    CHECK(simulation.run(run_of(1, 33)).cached_tokens == 32);
    CHECK(simulation.run(run_of(2, 33)).cached_tokens == 16);
}

TEST_CASE("The choices of a request compute their prompt once") {
    Simulation simulation(roomy, GENERATE(1, 2, 8));
    Task task = run_of(1, 67, GENERATE(1, 5));
    TaskId last = 0;
    for (; task.sampling.choice < 6; task.sampling.choice++) last = simulation.submit(task);
    simulation.run_until_end_of(last);
    CHECK(simulation.stats().cached_tokens == 5 * 64UL);
    CHECK(simulation.stats().rows == 64 + 6 * (3 + task.max_tokens - 1));
}

TEST_CASE("A short prompt does not wait for a long one that shares only its start") {
    Simulation simulation({.max_tasks = 4, .max_rows = 8, .max_logit_rows = 4, .kv_blocks = 20}, 1);
    const TaskId slow = simulation.submit(run_of(1, 75));
    Task quick = run_of(1, 18);
    quick.prompt.back() = 2;
    quick.client = 7;
    simulation.run(quick);
    CHECK_FALSE(simulation.record(slow).ended());
}

TEST_CASE("A choice computes the prompt itself if the one that it waits for is cancelled") {
    Simulation simulation(roomy, 1);
    const TaskId first = simulation.submit(run_of(1, 70)),
                 second = simulation.submit(run_of(1, 70));
    simulation.enqueue();
    simulation.cancel(first);
    simulation.run_until_end_of(second);
    CHECK(simulation.record(second).rows == 70);
}

TEST_CASE("Only rows that need logits get them") {
    Simulation simulation(roomy, 3);
    CHECK(simulation.run(run_of(1, 70, 5)).logit_rows == 5);
    Task task = run_of(2, 70, 0);
    task.score_from = 45;
    const Simulation::Record& scored = simulation.run(task);
    CHECK(scored.logit_rows == 25);
    CHECK(scored.rows == 69);
}

TEST_CASE("Blocks that no finite result has checked stay out of the prefix cache") {
    Simulation simulation(roomy, 1);
    Task task = run_of(1, 70);
    SECTION("The task is cancelled in its prompt") {
        const TaskId id = simulation.submit(task);
        simulation.enqueue();
        simulation.retire();
        simulation.cancel(id);
    }
    SECTION("Its logits are not finite") {
        task.prompt[3] = poison_token;
        CHECK(simulation.run(task).finish == Finish::non_finite);
    }
    SECTION("The device has had a fault since") {
        simulation.run(task);
        simulation.submit(run_of(2, 5));
        simulation.enqueue();
        simulation.retire(Simulation::Fault::not_run);
    }
    CHECK(simulation.stats().kv_blocks_cached == 0);
    CHECK(simulation.run(task).cached_tokens == 0);
}

TEST_CASE("After a fault, tasks outside its cycle trust none of their blocks and go on") {
    Simulation simulation({2, 1, 1, 8}, 2);  // With one row to a cycle, the two take turns.
    const TaskId first = simulation.submit(run_of(1, 1, 30));
    const TaskId second = simulation.submit(run_of(2, 1, 30));
    for (int cycle = 0; cycle <= 10; cycle++) {
        while (simulation.enqueue()) continue;
        simulation.retire(cycle == 10 ? Simulation::Fault::pages_lost : Simulation::Fault::none);
    }
    simulation.run_until_end_of(second);
    CHECK(simulation.record(first).finish == Finish::device_fault);
    CHECK(simulation.record(second).finish == Finish::length);
    CHECK(simulation.record(second).rows == 6 + 30);
}

TEST_CASE("A client or a sender with 500 tasks does not starve one with one") {
    struct Shortage {
        const char* of;
        SimulatedLimits limits;
        std::uint32_t flood_prompt, flood_output, cycles_allowed;
    };
    // Alone, the one task takes 5 cycles with 32 rows and 10 with 8. The flood takes thousands.
    const Shortage shortage = GENERATE(Shortage{"slots", {4, 32, 16, 64}, 2, 70, 10},
                                       Shortage{"blocks", {64, 32, 32, 12}, 2, 70, 10},
                                       Shortage{"prompt rows", {32, 8, 8, 256}, 79, 1, 25},
                                       Shortage{"the only slot", {1, 32, 16, 64}, 2, 10, 30});
    const bool has_many_clients = GENERATE(false, true);
    CAPTURE(shortage.of, has_many_clients);
    Simulation simulation(shortage.limits, 2);
    for (std::size_t i = 0; i < 500; i++) {
        Task task = run_of(1, shortage.flood_prompt, shortage.flood_output);
        task.cache_salt = std::string(i, 's');
        if (has_many_clients) task.client = 2 + i;
        simulation.submit(task);
    }
    for (int i = 0; i < 5; i++) {
        while (simulation.enqueue()) continue;
        simulation.retire();
    }
    Task single = run_of(2, 50, 4, 1);
    single.sender = has_many_clients ? 1 : 0;
    CHECK(simulation.run_until_end_of(simulation.submit(single)) <= shortage.cycles_allowed);
}

TEST_CASE("A client whose prompts just fit a cycle does not leave another only the scraps") {
    Simulation simulation(roomy, 1);
    Task filler = run_of(1, roomy.max_rows - 2);
    simulation.submit(run_of(3, 1, 50));  // It keeps the first client from being new each time.
    const TaskId id = simulation.submit(run_of(2, 70, 1, 1));
    for (int cycle = 0; cycle < 6; cycle++) {
        filler.cache_salt += 's';
        simulation.submit(filler);
        simulation.enqueue();
        simulation.retire();
    }
    CHECK(simulation.record(id).ended());
}

TEST_CASE("A decoding task has a row in every cycle while long prompts go through") {
    Simulation simulation(roomy, 2);
    for (Token token = 2; token < 8; token++) simulation.submit(run_of(token, 79));
    CHECK(simulation.run_until_end_of(simulation.submit(run_of(1, 1, 10))) == 10);
}

TEST_CASE("A prompt gets more rows in a cycle while no task is decoding") {
    StatePool state({.slots = 2, .kv_blocks = 64});
    Scheduler scheduler({.max_tasks = 2, .max_rows = 40, .max_logit_rows = 8, .decoding_rows = 16},
                        state);
    Batch alone, shared;
    scheduler.submit(run_of(1, 200));
    REQUIRE(scheduler.next_batch(alone));
    CHECK(alone.at(0).rows == 40);
    scheduler.submit(run_of(500, 1));
    REQUIRE(scheduler.next_batch(shared));
    CHECK(std::vector{shared.at(0).rows, shared.at(1).rows} == std::vector{1U, 15U});
}

TEST_CASE("Tasks that outgrow the cache are preempted, and all end") {
    Simulation simulation({4, 32, 16, 8}, GENERATE(1, 2, 8));
    for (Token token = 0; token < 4; token++) simulation.submit(run_of(token, 5, 75));
    simulation.finish();
    CHECK(simulation.stats().preemptions != 0);
    CHECK(simulation.stats().generated_tokens == 4 * 75UL);
}

TEST_CASE("A task with no prompt, no result or no room in the whole cache is refused") {
    StatePool state({.slots = 1, .kv_blocks = 2});
    Scheduler scheduler({.max_tasks = 1, .max_rows = 8, .max_logit_rows = 8}, state);
    Task from_start = run_of(1, 5);
    from_start.score_from = 0;
    for (const Task& task :
         {run_of(1, 0), run_of(1, 5, 0), run_of(1, 30, 3), run_of(1, 5, UINT32_MAX), from_start})
        CHECK_THROWS_AS(scheduler.submit(task), std::invalid_argument);
    CHECK(scheduler.stats().tasks_waiting == 0);
}

}  // namespace
}  // namespace coild::tests
