// guess, and what select makes of guessed rows.
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"

namespace coild::tests {
namespace {

using History = std::vector<model::Token>;

/// What `guess` puts behind a task's tokens.
History guesses_after(Rig& rig, const History& history, int trust, std::uint32_t room = 50) {
    const auto length = static_cast<std::uint32_t>(history.size());
    rig.write(pipe::page::tokens, history);
    rig.write<kernels::OptionsPage>(pipe::page::options, {{.max_length = length + room}});
    rig.gather({{.rows = 1, .logit_rows = 1, .draft_rows = 1}},
               {{.position = length - 1, .length = length, .trust = trust}});
    rig.run("guess");
    const History tokens = rig.read<model::Token>(pipe::page::tokens);
    const std::uint32_t count = rig.read<kernels::TaskProgress>(pipe::page::states)[0].drafts;
    return {tokens.begin() + length, tokens.begin() + length + count};
}

/// A few favoured tokens make a text that often repeats itself, and often does not.
pipe::Task repetitive_task(double temperature, std::uint32_t seed) {
    const auto bias = static_cast<float>(20 + 10 * temperature);
    pipe::Task task{.prompt = {1, 2, 3, 1, 2, 3, 1},
                    .max_tokens = 50 + seed,
                    .sampling = {.logit_bias = {{1, bias}, {2, bias}, {3, bias - 2}},
                                 .temperature = temperature,
                                 .seed = seed},
                    .top_logprobs = 3,
                    .labels = History(kernels::max_labels, 2)};
    if (seed % 2 == 1) {
        task.sampling.bad_words = {{1, 1, 1, 1, 1, 1, 1}};
        task.sampling.frequency_penalty = 0.2F;
        task.sampling.top_p = 0.9F;
        task.min_tokens = 30;
        task.stops = {{2, 2, 2}, {1, 1, 1}};
    }
    return task;
}

}  // namespace

TEST_CASE("Guesses copy what followed the longest match, and the latest of those") {
    const std::string family = EACH_FAMILY;
    CAPTURE(family);
    Rig& rig = Rig::shared(family, "f32");
    CHECK(guesses_after(rig, {7}, 1).empty());
    CHECK(guesses_after(rig, {1, 2, 3, 4}, 1).empty());

    History text{1, 2, 3, 4, 10, 11, 12, 1, 2, 3, 4, 20, 21, 22, 9, 2, 3, 4, 30, 31};
    text.resize(280, 0);  // More tokens than a work-group has lanes.
    text.insert(text.end(), {8, 1, 2, 3, 4});
    CHECK(guesses_after(rig, text, -1) == History{20, 21, 22, 9, 2});
    CHECK(guesses_after(rig, text, -3) == History{20});
    CHECK(guesses_after(rig, text, -4).empty());
    CHECK(guesses_after(rig, text, 1, 2) == History{20});  // The last token needs no row.
    CHECK(guesses_after(rig, {5, 6, 5, 6, 5, 6, 5}, -3) == History{6, 5, 6});
}

TEST_CASE("Guesses change no bit, at any temperature") {
    const std::string family = EACH_FAMILY, format = GENERATE(as<std::string>{}, "f32", "q8");
    Rig& guessing = Rig::shared(family, format);
    Setup setup = setup_for(family, format);
    setup.options.speculation = 0;
    Rig plain(setup);

    for (const double temperature : {0.0, 0.3, 1.0, 2.0}) {
        CAPTURE(family, format, temperature);
        const std::vector tasks{repetitive_task(temperature, 0), repetitive_task(temperature, 1)};
        const pipe::FinishedTasks expected = run_tasks(plain.machine(), tasks);
        REQUIRE(expected.stats.drafts == 0);
        const pipe::FinishedTasks together = run_tasks(guessing.machine(), tasks);
        CHECK(together.stats.accepted_drafts > 0);
        CHECK(together.stats.accepted_drafts < together.stats.drafts);
        for (std::size_t i = 0; i < tasks.size(); i++) {
            require_same_bits(together.tasks[i], expected.tasks[i]);
            require_same_bits(run_tasks(guessing.machine(), {tasks[i]}).tasks[0],
                              expected.tasks[i]);
        }
    }
}

TEST_CASE("Right guesses save cycles, wrong ones die down, and a busy cycle has none") {
    Rig& rig = Rig::shared("cpu", "f32");
    const pipe::Task steady{
        .prompt = {4}, .max_tokens = 200, .sampling = {.logit_bias = {{4, 100}}}};
    CHECK(run_tasks(rig.machine(), {steady}).stats.cycles < 40);

    // Matches are about 7 tokens long, and say nothing. Unchecked, each cycle would waste 6 rows.
    pipe::Task coin = steady;
    coin.sampling = {.logit_bias = {{4, 1e5}, {5, 1e5}}, .temperature = 1000};
    const pipe::PipelineStats tossed = run_tasks(rig.machine(), {coin}).stats;
    CHECK(tossed.drafts - tossed.accepted_drafts < tossed.cycles);

    pipe::Task brief = steady;
    brief.max_tokens = 30;
    CHECK(run_tasks(rig.machine(), std::vector(8, brief)).stats.drafts == 0);
}

}  // namespace coild::tests
