#include <random>

#include "tests/catch.h"
#include "tests/pipe/scheduler/simulation.h"

namespace coild::tests {
namespace {

using namespace pipe;

#ifdef __OPTIMIZE__
constexpr std::uint32_t histories = 4000;
#else
constexpr std::uint32_t histories = 120;
#endif

/// What the simulated model has besides its full attention.
enum class State { none, window, recurrent };

/// One seed's limits, tasks and accidents.
class History {
public:
    History(std::uint32_t seed, State state)
        : random_(seed), state_(state), context_(state == State::window ? simulated_context : 80) {}

    PipelineStats play(bool with_faults) {
        SimulatedLimits limits;
        limits.max_tasks = between(1, 8);
        limits.max_rows = between(1, one_in(4) ? 6 : 64);
        limits.max_logit_rows = between(1, limits.max_rows);
        limits.kv_blocks = context_ / kernels::kv_block_tokens + between(0, one_in(2) ? 4 : 30);
        limits.speculation = one_in(3) ? 0 : between(1, 40);
        const std::uint32_t depth = between(1, 8);
        if (state_ == State::recurrent) limits.snapshots = between(1, 20);
        if (state_ == State::window) {
            WindowLimits& window = limits.window;
            window = {between(1, 50), 0, depth * limits.max_rows / kernels::kv_block_tokens};
            window.blocks =
                window.held_blocks() + window.queued_blocks + (one_in(2) ? 0 : between(1, 30));
        }
        Simulation simulation(limits, depth);

        std::vector<TaskId> ids;
        for (std::uint32_t steps = between(20, 250); steps != 0; steps--) {
            if (ids.empty() || one_in(12)) {
                Task task = random_task();
                for (std::uint32_t choices = one_in(5) ? 3 : 1; choices != 0; choices--) {
                    task.sampling.choice = choices;
                    ids.push_back(simulation.submit(task));
                }
            }
            if (one_in(60)) version_ = between(0, 2);
            if (one_in(20)) simulation.cancel(ids[random_() % ids.size()]);
            if (one_in(12)) {
                const bool paused = one_in(3);
                simulation.set_paused(between(0, 3), paused);
            }
            while (!one_in(5) && simulation.enqueue()) continue;
            const auto fault = static_cast<Simulation::Fault>(between(1, 2));
            simulation.retire(with_faults && one_in(20) ? fault : Simulation::Fault::none);
        }
        simulation.finish();
        return simulation.stats();
    }

private:
    std::uint32_t between(std::uint32_t low, std::uint32_t high) {
        return low + static_cast<std::uint32_t>(random_() % (high - low + 1));
    }
    bool one_in(std::uint32_t count) { return between(1, count) == 1; }

    Task random_task() {
        Task task{.client = between(0, 3), .sampling = {.seed = version_}};
        // Prompts are runs of a few tokens, so that many begin alike and part at any place.
        const std::uint32_t length = one_in(3) ? 16 * between(1, context_ / 16 - 1) + between(0, 1)
                                               : between(1, context_ - 1);
        task.prompt.assign(between(0, length), static_cast<Token>(between(0, 1)));
        task.prompt.resize(length, static_cast<Token>(between(0, 2)));
        if (one_in(15)) task.prompt[between(0, length - 1)] = poison_token;
        task.max_tokens = between(1, context_ - length);
        if (length > 1 && one_in(4)) {
            task.score_from = between(1, length - 1);
            if (one_in(2)) task.max_tokens = 0;
        }
        if (one_in(2)) task.stops = {{static_cast<Token>(between(0, simulated_vocabulary - 1))}};
        if (one_in(4)) task.cache_salt = std::string(between(1, 2), 's');
        return task;
    }

    std::mt19937 random_;
    State state_;
    std::uint32_t context_;
    VersionId version_ = 0;
};

TEST_CASE("The scheduler keeps its promises through random histories") {
    const bool with_faults = GENERATE(false, true);
    const State state = GENERATE(State::none, State::window, State::recurrent);
    std::uint32_t cached = 0, preemptions = 0, faulted = 0, drafted = 0;
    for (std::uint32_t seed = 0; seed < histories / 2; seed++) {
        CAPTURE(seed, with_faults, state);
        PipelineStats stats;
        REQUIRE_NOTHROW(stats = History(2 * seed + (with_faults ? 1 : 0), state).play(with_faults));
        cached += stats.cached_tokens != 0 ? 1 : 0;
        preemptions += stats.preemptions != 0 ? 1 : 0;
        drafted += stats.accepted_drafts != 0 ? 1 : 0;
        faulted += stats.device_faults != 0 ? 1 : 0;
    }
    // The histories must reach what they are meant to test.
    CHECK(cached > histories / 8);
    CHECK(drafted > histories / 8);
    CHECK(preemptions > histories / 8);
    CHECK((faulted > histories / 8) == with_faults);
}

}  // namespace
}  // namespace coild::tests
