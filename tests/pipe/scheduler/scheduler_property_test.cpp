#include <map>
#include <random>
#include <set>
#include <string>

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

/// For each event that the histories are meant to reach, the seeds that reached it.
using Reached = std::map<std::string, std::set<std::uint32_t>>;

/// One seed's limits, tasks and accidents.
class History {
public:
    History(std::uint32_t seed, State state, bool with_faults, Reached& reached)
        : seed_(seed),
          random_(seed),
          with_faults_(with_faults),
          reached_(reached),
          context_(state == State::window ? simulated_context : 80),
          depth_(between(1, 8)),
          limits_(random_limits(state)),
          adapters_(one_in(2) ? 0 : between(1, 2)),
          simulation_(limits_, depth_) {}

    void play() {
        for (std::uint32_t steps = between(20, 250); steps != 0; steps--) {
            if (ids_.empty() || one_in(12)) submit_request();
            if (one_in(60)) version_ = between(0, 2);
            if (one_in(20)) simulation_.cancel(any_task());
            if (one_in(12)) {
                const bool paused = one_in(3);
                simulation_.set_paused(between(0, 3), paused);
            }
            step();
        }
        if (one_in(3))
            unload();
        else
            simulation_.finish();

        const PipelineStats stats = simulation_.stats();
        note("a cache hit", stats.cached_tokens != 0);
        note("a preemption", stats.preemptions != 0);
        note("an accepted draft token", stats.accepted_drafts != 0);
        note("a draft model", limits_.drafts_ahead && stats.drafts != 0);
        note("a split model", limits_.stages > 1 && stats.generated_tokens != 0);
        for (const TaskId id : with_adapters_)
            note("a cache hit with an adapter", simulation_.record(id).cached_tokens != 0);
        if (with_faults_) note("a fault", stats.device_faults != 0);
    }

private:
    std::uint32_t between(std::uint32_t low, std::uint32_t high) {
        return low + static_cast<std::uint32_t>(random_() % (high - low + 1));
    }
    bool one_in(std::uint32_t count) { return between(1, count) == 1; }
    TaskId any_task() { return ids_[random_() % ids_.size()]; }

    void note(const char* event, bool happened) {
        std::set<std::uint32_t>& seeds = reached_[event];
        if (happened) seeds.insert(seed_);
    }

    SimulatedLimits random_limits(State state) {
        SimulatedLimits limits;
        limits.max_tasks = between(1, 8);
        limits.max_rows = between(1, one_in(4) ? 6 : 64);
        limits.max_logit_rows = between(1, limits.max_rows);
        limits.kv_blocks = context_ / kernels::kv_block_tokens + between(0, one_in(2) ? 4 : 30);
        limits.speculation = one_in(4) ? 0 : between(1, 40);
        limits.stages = one_in(5) ? between(2, 4) : 1;
        limits.drafts_ahead = limits.stages == 1 && one_in(2);
        if (state == State::recurrent) limits.snapshots = between(1, 20);
        if (state == State::window) {
            WindowLimits& window = limits.window;
            window = {between(1, 50), 0, depth_ * limits.max_rows / kernels::kv_block_tokens,
                      limits.drafts_ahead};
            window.blocks =
                window.held_blocks() + window.queued_blocks + (one_in(2) ? 0 : between(1, 30));
        }
        return limits;
    }

    /// The tasks of a request are choices of one prompt, which may differ in their adapters too.
    void submit_request() {
        Task task = random_task();
        for (std::uint32_t choices = one_in(5) ? 3 : 1; choices != 0; choices--) {
            task.sampling.choice = choices;
            if (one_in(3)) task.adapter = between(0, adapters_);
            ids_.push_back(simulation_.submit(task, one_in(6)));
            if (task.adapter != 0) with_adapters_.push_back(ids_.back());
        }
    }

    /// One turn of the pipeline's loop.
    void step() {
        if (one_in(2)) simulation_.release(any_task());
        while (!one_in(5) && simulation_.enqueue()) continue;
        const auto fault = static_cast<Simulation::Fault>(between(1, 2));
        simulation_.retire(with_faults_ && one_in(20) ? fault : Simulation::Fault::none);
    }

    /// Some last requests arrive, and the daemon drains for a while. It then cancels every task and
    /// stops the pipeline, in any order, while cycles come back and reads from the disk end.
    void unload() {
        for (std::uint32_t requests = between(0, 6); requests != 0; requests--) submit_request();
        for (std::uint32_t steps = between(0, 10); steps != 0; steps--) step();
        std::vector<TaskId> left = ids_;
        while (!left.empty()) {
            std::swap(left[random_() % left.size()], left.back());
            note_cancelling(left.back());
            simulation_.cancel(left.back());
            left.pop_back();
            if (one_in(8)) simulation_.stop();
            if (one_in(4)) step();
        }
        simulation_.stop();
        simulation_.finish_unloading();
    }

    void note_cancelling(TaskId id) {
        const Simulation::Record& record = simulation_.record(id);
        if (record.ended()) return;
        const bool paused = simulation_.is_paused(record.client);
        note("unloading with a task in flight", simulation_.is_in_flight(id));
        note("unloading with a task paused", paused);
        note("unloading with a task held", record.held);
        note("unloading with a task waiting", !paused && !record.held && record.rows == 0);
    }

    Task random_task() {
        Task task{.client = between(0, 3), .sampling = {.seed = version_}};
        task.sender = between(0, 2);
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
        task.adapter = between(0, adapters_);
        return task;
    }

    std::uint32_t seed_;
    std::mt19937 random_;
    bool with_faults_;
    Reached& reached_;
    std::uint32_t context_, depth_;
    SimulatedLimits limits_;
    std::uint32_t adapters_;
    Simulation simulation_;
    std::vector<TaskId> ids_, with_adapters_;
    VersionId version_ = 0;
};

TEST_CASE("The scheduler keeps its promises through random histories") {
    const bool with_faults = GENERATE(false, true);
    const State state = GENERATE(State::none, State::window, State::recurrent);
    CAPTURE(with_faults, state);
    Reached reached;
    for (std::uint32_t seed = with_faults ? 1 : 0; seed < histories; seed += 2) {
        CAPTURE(seed);
        REQUIRE_NOTHROW(History(seed, state, with_faults, reached).play());
    }
    // The histories must reach what they are meant to test.
    CHECK(reached.size() == (with_faults ? 11U : 10U));
    for (const auto& entry : reached) {
        CAPTURE(entry.first);
        CHECK(entry.second.size() > histories / 60);
    }
    for (const char* common : {"a cache hit", "a preemption", "an accepted draft token"}) {
        CAPTURE(common);
        CHECK(reached.at(common).size() > histories / 8);
    }
    if (with_faults) CHECK(reached.at("a fault").size() > histories / 8);
}

}  // namespace
}  // namespace coild::tests
