#include <random>

#include "tests/catch.h"
#include "tests/pipe/support/rig.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// Greedy, sampled, filtered, penalised, stopped, scored and repetitive; some fill the context.
std::vector<Task> probe_tasks() {
    std::vector<Task> tasks{
        {.prompt = random_tokens(1, 1), .max_tokens = 95, .sampling = {.temperature = 0}},
        {.prompt = random_tokens(17, 2),
         .max_tokens = 55,
         .sampling = {.seed = 7},
         .top_logprobs = 5},
        {.prompt = random_tokens(67, 3),
         .max_tokens = 20,
         .sampling = {.temperature = 0.8,
                      .min_p = 0.01F,
                      .top_k = 40,
                      .top_p = 0.9F,
                      .seed = 8,
                      .choice = 2},
         .labels = {3, 200}},
        {.prompt = random_tokens(32, 4),
         .max_tokens = 40,
         .sampling = {.bad_words = {{11}, {12, 13}},
                      .logit_bias = {{11, 9.F}, {12, 4.F}},
                      .repetition_penalty = 1.3F,
                      .presence_penalty = 0.4F,
                      .frequency_penalty = 0.2F,
                      .seed = 9}},
        {.prompt = random_tokens(20, 5),
         .max_tokens = 60,
         .min_tokens = 9,
         .stops = {{42}},
         .sampling = {.logit_bias = {{42, 30.F}}, .seed = 10}},
        {.prompt = random_tokens(96, 6), .score_from = 1, .top_logprobs = 20},
        {.prompt = random_tokens(50, 7),
         .score_from = 37,
         .max_tokens = 6,
         .sampling = {.seed = 11}},
        {.prompt = random_tokens(5, 8),
         .max_tokens = 91,
         .sampling = {.logit_bias = {{1, 25.F}, {2, 25.F}}, .seed = 12},
         .top_logprobs = 2}};
    for (Task& task : tasks) task.client = 100;
    return tasks;
}

/// Some begin as a probe does, and then go their own way.
Task bystander(std::mt19937& random) {
    const auto below = [&](std::size_t limit) {
        return static_cast<std::uint32_t>(random() % limit);
    };
    Task task{.client = below(4), .prompt = random_tokens(1 + below(70), below(1000))};
    if (below(3) == 0) {
        task.prompt = random_tokens(task.prompt.size(), 1 + below(7));
        task.prompt.back() = 0;
    }
    task.max_tokens = 1 + below(25);
    if (below(4) == 0) task.score_from = 1 + below(task.prompt.size());
    task.sampling = {.repetition_penalty = below(2) == 0 ? 1 : 1.5F, .seed = random()};
    return task;
}

/// The probes' results when each has a plain machine to itself, to compare others with.
class Probes {
public:
    explicit Probes(Machine& machine) {
        for (const Task& task : tasks_) alone_.push_back(run_tasks(machine, {task}).tasks[0]);
        for (std::size_t i = 0; i < tasks_.size(); i++) {
            const bool stops = !tasks_[i].stops.empty();
            const std::size_t length = tasks_[i].prompt.size();
            REQUIRE(alone_[i].finish == (stops ? Finish::stop : Finish::length));
            REQUIRE(alone_[i].results.size() ==
                    (stops ? tasks_[i].min_tokens + 1 : tasks_[i].max_tokens) + length -
                        tasks_[i].score_from.value_or(length));
        }
    }

    /// Runs the probes and `others` more, arriving in any order and at any time. Returns how many
    /// of the probes' tokens came from the prefix cache.
    std::uint32_t check_among(Rig& rig, std::uint32_t others) const {
        CAPTURE(others);
        std::mt19937 random(others);
        std::vector<const FinishedTask*> finished;
        while (finished.size() < tasks_.size() || others != 0) {
            const std::size_t left = tasks_.size() - finished.size();
            if (random() % (left + others) < left) {
                finished.push_back(&rig.submit(tasks_[finished.size()]));
            } else {
                rig.submit(bystander(random));
                others--;
            }
            const std::uint64_t until = rig.pipeline().stats().cycles + random() % 2;
            rig.run_until([&] { return rig.pipeline().stats().cycles >= until; });
        }
        rig.run_until_idle();

        std::uint32_t cached = 0;
        for (std::size_t probe = 0; probe < tasks_.size(); probe++) {
            CAPTURE(probe);
            CHECK(finished[probe]->finish == alone_[probe].finish);
            CHECK(bits_of(tasks_[probe], finished[probe]->results) ==
                  bits_of(tasks_[probe], alone_[probe].results));
            cached += finished[probe]->cached_tokens;
        }
        return cached;
    }

    void check_scoring(Machine& machine) const {
        for (std::size_t probe = 0; probe < tasks_.size(); probe++) {
            CAPTURE(probe);
            Task task = tasks_[probe];
            task.max_tokens = 0;
            task.score_from = task.score_from.value_or(task.prompt.size());
            task.prompt.resize(*task.score_from);
            for (const TokenResult& result : alone_[probe].results)
                task.prompt.push_back(result.token);
            CHECK(bits_of(task, run_tasks(machine, {task}).tasks[0].results) ==
                  bits_of(task, alone_[probe].results));
        }
    }

private:
    std::vector<Task> tasks_ = probe_tasks();
    std::vector<FinishedTask> alone_;
};

TEST_CASE("A request gives the same bits however it comes to be computed") {
    const auto [architecture, weights] = EACH_MODEL;
    INFO(architecture + " " + weights);
    const RigModel tiny(architecture);
    Machine plain = make_machine(tiny.model, {.weights = weights, .depth = 1, .speculation = 0});
    const Probes probes(plain);
    probes.check_scoring(plain);
    {
        INFO("With a cold prefix cache, then a warm one");
        Rig rig(plain);
        CHECK(probes.check_among(rig, 0) == 0);
        CHECK(probes.check_among(rig, 0) == 16 + 64 + 16 + 16 + 32);
    }

    const std::uint64_t context = context_bytes(weights, architecture);
    for (EngineOptions options : std::vector<EngineOptions>{
             {.storage = "shared", .depth = 2, .max_rows = 128},
             {.storage = "private", .depth = 8, .max_rows = 13, .kv_memory_bytes = context * 3 / 2},
             {.storage = "managed",
             .depth = 3,
             .max_tasks = 5,
             .max_rows = 32,
             .kv_memory_bytes = 2 * context},
             {.storage = "shared",
             .depth = 8,
             .max_tasks = 3,
             .max_rows = 1,
             .kv_memory_bytes = context}}) {
        CAPTURE(options.storage, options.depth, options.max_rows, options.kv_memory_bytes);
        options.weights = weights;
        Machine machine = make_machine(tiny.model, options);
        CHECK(engine_info(machine).fingerprint == engine_info(plain).fingerprint);
        {
            Rig rig(machine);
            probes.check_among(rig, 0);
            if (options.kv_memory_bytes == 0) CHECK(rig.pipeline().stats().accepted_drafts != 0);
            CHECK((rig.pipeline().stats().preemptions != 0) == (options.kv_memory_bytes != 0));
        }
        if (options.max_rows == 1) continue;  // A crowd would take thousands of cycles.
        for (const std::uint32_t others : {1, 9, 32}) {
            Rig rig(machine);
            probes.check_among(rig, others);
        }
    }
}

TEST_CASE("An embedding has the same bits in any chunks, from the cache and after a preemption") {
    const RigModel tiny;
    Machine plain = make_machine(tiny.model);
    Machine cramped =
        make_machine(tiny.model, {.max_rows = 7, .kv_memory_bytes = context_bytes("f32")});
    for (const bool mean : {false, true}) {
        CAPTURE(mean);
        const Task task{.prompt = random_tokens(64, 1),
                        .pooling = Pooling{mean ? Pooling::mean : Pooling::last}};
        const std::vector<float> expected = run_tasks(plain, {task}).tasks[0].embedding;
        REQUIRE(expected.size() == 48);

        Rig rig(cramped);
        const FinishedTask& interrupted = rig.submit(task);
        rig.run_until([&] { return rig.pipeline().stats().cycles >= 3; });
        rig.pipeline().set_paused(0, true);
        rig.pipeline().set_paused(0, false);
        rig.run({.prompt = task.prompt, .max_tokens = 1});
        CHECK(rig.pipeline().stats().preemptions != 0);
        CHECK(interrupted.embedding == expected);

        const FinishedTask& cached = rig.run(task);
        CHECK(cached.cached_tokens == (mean ? 0 : 48));
        CHECK(cached.embedding == expected);
        CHECK(rig.run({.prompt = {RigModel::nan_token}, .pooling = task.pooling}).finish ==
              Finish::non_finite);
    }
}

TEST_CASE("A NaN in a draft row fails a task just where it would without speculation") {
    constexpr std::uint32_t position = 47;  // The last of a block.
    TinyModel recipe = RigModel::recipe("gpt2");
    recipe.edit = [&](const std::string& name, std::span<float> values) {
        if (name == "wpe.weight") values[std::size_t{position} * recipe.width] = NAN;
    };
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), recipe);
    const model::Model model = model::open_model(folder.path());
    Machine machine = make_machine(model);
    for (std::uint32_t length = 20; length < 28; length++) {
        CAPTURE(length);
        Rig rig(machine);
        const FinishedTask& task = rig.run({.prompt = std::vector<Token>(length, 3),
                                            .max_tokens = 60,
                                            .sampling = {.logit_bias = {{3, 100.F}}}});
        CHECK(task.finish == Finish::non_finite);
        CHECK(length + task.results.size() == position + 1);
        CHECK(rig.pipeline().stats().accepted_drafts > 10);
        CHECK(rig.pipeline().stats().kv_blocks_cached == position / kernels::kv_block_tokens);
    }
}

TEST_CASE("A NaN fails its own request, and leaves no trace in the blocks that it used") {
    const std::string weights = GENERATE("f32", "q8");
    const RigModel tiny;
    // With room for one context, every task gets blocks that the last one had.
    Machine machine = make_machine(
        tiny.model,
        {.weights = weights, .max_rows = 24, .kv_memory_bytes = context_bytes(weights)});
    const Task sound{.prompt = random_tokens(35, 1), .max_tokens = 10, .sampling = {.seed = 1}};
    const auto expected = bits_of(sound, run_tasks(machine, {sound}).tasks[0].results);

    for (const auto& [length, place] : {std::pair(90, 0), {90, 20}, {90, 89}, {18, 17}}) {
        CAPTURE(weights, length, place);
        Task spoilt{.prompt = random_tokens(length, 1), .max_tokens = 5};
        spoilt.prompt[place] = RigModel::nan_token;
        Rig rig(machine);
        for (int attempt = 0; attempt < 2; attempt++) {
            const FinishedTask& failed = rig.run(spoilt);
            CHECK(failed.finish == Finish::non_finite);
            CHECK(failed.results.empty());
            CHECK(rig.pipeline().stats().kv_blocks_cached == 0);
        }
        const FinishedTask& beside = rig.submit(spoilt);
        CHECK(bits_of(sound, rig.run(sound).results) == expected);
        CHECK(beside.finish == Finish::non_finite);
        CHECK(rig.pipeline().stats().device_faults == 0);
    }
}

}  // namespace
}  // namespace coild::tests
