// softmax and select, on logits that the test writes.
#include <algorithm>
#include <cmath>

#include "pipe/machine/options_page.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/sampling.h"

namespace coild::tests {
namespace {

using Tokens = std::vector<model::Token>;

struct Choice {
    pipe::TokenResult result;
    kernels::ControlPage page;
};

/// The tokens that lead_logits() favours, best first. They lie in different lanes, vectors and
/// strides of either shape, or share them.
constexpr std::array<model::Token, 8> leaders{1100, 5, 1029, 0, 21, 700, 1024, 6};

/// Logits with clear leaders and a tail that matters. The rows without a token score highest.
oracle::Vector lead_logits(const Rig& rig) {
    std::mt19937 random(6);
    oracle::Vector logits = random_floats(random, rig.layout().tokens, 3);
    for (double& logit : logits) logit = static_cast<float>(logit - 7);
    for (std::size_t i = 0; i < leaders.size(); i++)
        logits[leaders[i]] = 1.25 - 0.375 * static_cast<double>(i);
    logits.resize(rig.layout().vocabulary, 3);
    return logits;
}

/// Has `count` copies of a task that has generated `output` each choose its next token. They
/// differ in what `vary` does to their options, given their number.
std::vector<Choice> choose_tokens(Rig& rig, const oracle::Vector& logits, pipe::Task task,
                                  const Tokens& output, std::uint32_t count,
                                  void (*vary)(pipe::Sampling&, std::uint32_t)) {
    const std::uint32_t tasks = std::min(count, rig.layout().max_tasks);
    if (task.prompt.empty()) task.prompt = {100};
    if (task.max_tokens == 0) task.max_tokens = 100;
    const auto length = static_cast<std::uint32_t>(task.prompt.size() + output.size());
    Tokens histories;
    std::vector<kernels::Span> spans;
    for (std::uint32_t slot = 0; slot < tasks; slot++) {
        histories.resize(std::size_t{slot} * rig.layout().context);
        histories.insert(histories.end(), task.prompt.begin(), task.prompt.end());
        histories.insert(histories.end(), output.begin(), output.end());
        spans.push_back(
            {.slot = slot, .rows = 1, .logit_rows = 1, .result = slot, .control = slot});
    }
    rig.write(pipe::page::tokens, histories);
    rig.write_rows(rig.buffer("logits"), oracle::Rows(tasks, logits));

    std::vector<Choice> choices;
    std::vector<kernels::OptionsPage> options(tasks);
    while (choices.size() < count) {
        for (std::uint32_t slot = 0; slot < tasks; slot++) {
            vary(task.sampling, choices.size() + slot);
            write_options_page(task, options[slot]);
        }
        rig.write(pipe::page::options, options);
        rig.gather(spans, std::vector(tasks, kernels::TaskProgress{length - 1, length}));
        // Its results stay the same from round to round.
        if (choices.empty()) rig.run("softmax");
        rig.run("select");
        const auto results = rig.read<pipe::TokenResult>(pipe::page::results);
        const auto pages = rig.read<kernels::ControlPage>(pipe::page::control);
        for (std::uint32_t slot = 0; slot < tasks; slot++)
            choices.push_back({results[slot], pages[slot]});
    }
    return choices;
}

void vary_seed(pipe::Sampling& sampling, std::uint32_t number) {
    sampling.seed = number;
}

Choice choose_token(Rig& rig, const oracle::Vector& logits, const pipe::Task& task,
                    const Tokens& output = {}) {
    return choose_tokens(rig, logits, task, output, 1, vary_seed)[0];
}

/// Pearson's test. Neighbours by chance are pooled until each pool expects 10 draws.
void require_distribution(const std::vector<Choice>& choices, const oracle::Vector& chances) {
    oracle::Vector counts(chances.size());
    for (const Choice& choice : choices) {
        const auto token = static_cast<std::size_t>(choice.result.token);
        if (choice.page.result_count != 1 || token >= chances.size() || chances[token] == 0)
            FAIL("Token " << token << " was chosen, which has no chance.");
        counts[token]++;
    }
    const auto draws = static_cast<double>(choices.size());
    double statistic = 0, pools = 0, expected = 0, seen = 0, left = draws;
    const Tokens order = oracle::ranking(chances);
    for (const model::Token token : order) {
        expected += chances[token] * draws;
        seen += counts[token];
        if (token != order.back() && (expected < 10 || left - expected < 10)) continue;
        statistic += (seen - expected) * (seen - expected) / expected;
        pools++;
        left -= expected;
        expected = seen = 0;
    }
    // Wilson and Hilferty's form of the value that a fair sampler exceeds once in 30,000 tests.
    const double freedom = std::max(pools - 1, 1.0), variance = 2 / (9 * freedom);
    CAPTURE(pools);
    REQUIRE(statistic < freedom * std::pow(1 - variance + 4 * std::sqrt(variance), 3));
}

void require_exact_sampling(Rig& rig, oracle::Vector logits, const pipe::Task& task,
                            const Tokens& output = {}, std::uint32_t draws = 1200,
                            void (*vary)(pipe::Sampling&, std::uint32_t) = vary_seed) {
    const std::vector<Choice> choices = choose_tokens(rig, logits, task, output, draws, vary);
    logits.resize(rig.layout().tokens);
    require_distribution(choices, oracle::chances(logits, task, output));
}

}  // namespace

TEST_CASE("softmax gives log-probabilities, the entropy, the top tokens and the labels") {
    const std::string family = EACH_FAMILY, format = GENERATE(as<std::string>{}, "f32", "bf16");
    const auto [size, offset] = GENERATE(table<double, double>({{5, 0}, {200, -900}, {0, 90}}));
    CAPTURE(family, format, size);
    Rig& rig = Rig::shared(family, format);
    std::mt19937 random(7);
    oracle::Vector logits = random_floats(random, rig.layout().vocabulary, size);
    logits[3] = logits[200] = logits[rig.layout().tokens - 1] = size;  // The lowest id wins a tie.
    for (double& logit : logits) logit = static_cast<float>(logit + offset);
    const pipe::Task task{.sampling = {.temperature = 3},
                          .top_logprobs = kernels::max_top_logprobs,
                          .labels = random_tokens(random, kernels::max_labels, logits.size())};
    const pipe::TokenResult result = choose_token(rig, logits, task).result;

    const oracle::Vector logprobs = oracle::log_softmax(logits);
    logits.resize(rig.layout().tokens);
    Tokens top = oracle::ranking(logits);
    top.resize(task.top_logprobs);
    CHECK(result.likeliest == top[0]);
    CHECK(Tokens(result.top_tokens, result.top_tokens + result.top_count) == top);

    oracle::Vector actual{result.entropy, result.logprob};
    oracle::Vector expected{oracle::entropy(logprobs), logprobs.at(result.token)};
    for (std::size_t i = 0; i < top.size(); i++) {
        actual.push_back(result.top_logprobs[i]);
        expected.push_back(logprobs[top[i]]);
    }
    for (std::size_t i = 0; i < task.labels.size(); i++) {
        actual.push_back(result.label_logprobs[i]);
        expected.push_back(logprobs[task.labels[i]]);
    }
    require_close(actual, expected, float_rounding * (64 + 4 * size));
}

TEST_CASE("A logit that is not finite ends the task without a token") {
    const std::string family = EACH_FAMILY;
    const double bad = GENERATE(NAN, INFINITY, -INFINITY);
    const std::size_t token = GENERATE(0, 777, 1129);
    CAPTURE(family, bad, token);
    Rig& rig = Rig::shared(family, "f32");
    oracle::Vector logits = lead_logits(rig);
    logits.at(token) = bad;
    const kernels::ControlPage page = choose_token(rig, logits, {}).page;
    CHECK(page.finish == kernels::finish_non_finite);
    CHECK(page.result_count == 0);
}

TEST_CASE("Tokens are drawn with their exact chances under each filter") {
    const std::string family = EACH_FAMILY;
    const pipe::Sampling sampling = GENERATE(values<pipe::Sampling>({
        {},
        {.temperature = 0.5},
        {.temperature = 2.5},
        {.temperature = 4, .top_k = 5},
        {.top_k = 5000},
        {.top_p = 0.5F},
        {.temperature = 2, .top_p = 0.3F},
        {.temperature = 2, .min_p = 0.5F},
        {.temperature = 1.5, .min_p = 0.02F, .top_k = 7, .top_p = 0.8F},
        {.min_p = 0.3F, .top_k = 100, .top_p = 0.85F},
    }));
    CAPTURE(family, sampling.temperature, sampling.min_p, sampling.top_k, sampling.top_p);
    Rig& rig = Rig::shared(family, "f32");
    require_exact_sampling(rig, lead_logits(rig), {.sampling = sampling});
}

TEST_CASE("Extreme settings give the likeliest token, or every token alike") {
    const std::string family = EACH_FAMILY;
    Rig& rig = Rig::shared(family, "f32");
    for (const pipe::Sampling& sampling : std::vector<pipe::Sampling>{{.temperature = 0},
                                                                      {.temperature = 1e-300},
                                                                      {.temperature = 1e-6},
                                                                      {.min_p = 1},
                                                                      {.top_k = 1},
                                                                      {.top_p = 1e-30F}}) {
        CAPTURE(family, sampling.temperature, sampling.min_p, sampling.top_k, sampling.top_p);
        require_exact_sampling(rig, lead_logits(rig), {.sampling = sampling}, {}, 24);
    }
    CAPTURE(family);
    require_exact_sampling(rig, lead_logits(rig), {.sampling = {.temperature = 1e300}});
    require_exact_sampling(rig, lead_logits(rig), {.sampling = {.temperature = 1e300, .top_k = 3}},
                           {}, 240);
}

TEST_CASE("Tokens that tie at the edge of top-k or top-p are all kept") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f32");
    oracle::Vector logits = lead_logits(rig);
    logits[leaders[2]] = logits[leaders[3]] = logits[leaders[1]];
    require_exact_sampling(rig, logits, {.sampling = {.top_k = 2}}, {}, 240);
    require_exact_sampling(rig, logits, {.sampling = {.top_p = 0.3F}}, {}, 240);
}

TEST_CASE("The choice and the high half of the seed each give draws of their own") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f32");
    require_exact_sampling(rig, lead_logits(rig), {}, {}, 480,
                           [](pipe::Sampling& sampling, std::uint32_t n) { sampling.choice = n; });
    require_exact_sampling(
        rig, lead_logits(rig), {}, {}, 480,
        [](pipe::Sampling& sampling, std::uint32_t n) { sampling.seed = std::uint64_t{n} << 32; });
}

TEST_CASE("Biases, penalties and bans change the chances in vLLM's order") {
    const std::string family = EACH_FAMILY;
    const auto [a, b, c, d, e, f, g, h] = leaders;
    // The history is longer than a work-group, and has tokens with logits of either sign.
    Tokens output(260, 333);
    output.insert(output.end(), {b, c, b, g, b, d});
    const std::vector<pipe::Task> tasks{
        {.prompt = {a, a, h, b}, .sampling = {.repetition_penalty = 3}},
        {.prompt = {a}, .sampling = {.presence_penalty = 1.5F}},
        {.prompt = {a}, .sampling = {.frequency_penalty = 0.6F}},
        {.sampling = {.logit_bias = {{a, -100}, {h, 2}, {900, 8}}}},
        {.sampling = {.bad_words = {{a}, {d, b}, {g, b, d, c}, {c, d, e}}}},
        {.min_tokens = 267, .stops = {{a}, {d, b}, {c}}},
        {.prompt = {a, f},
         .sampling = {.bad_words = {{d, e}},
                      .logit_bias = {{e, 100}, {f, 5}, {g, 3}},
                      .repetition_penalty = 2,
                      .presence_penalty = -0.5F,
                      .frequency_penalty = 0.25F,
                      .temperature = 0.7,
                      .top_k = 6}},
    };
    const std::size_t index = GENERATE_COPY(range<std::size_t>(0, tasks.size()));
    CAPTURE(family, index);
    Rig& rig = Rig::shared(family, "f32");
    pipe::Task task = tasks[index];
    task.max_tokens = 280;
    require_exact_sampling(rig, lead_logits(rig), task, output);
    task.sampling.temperature = 0;
    require_exact_sampling(rig, lead_logits(rig), task, output, 1);
}

TEST_CASE("select ends a task on a stop in its output or at its length, but not too soon") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f32");
    const model::Token best = leaders[0];
    const auto after = [&](const Tokens& output, pipe::Task task) {
        task.sampling.temperature = 0;
        const Choice choice = choose_token(rig, lead_logits(rig), task, output);
        return std::pair(choice.result.token, static_cast<int>(choice.page.finish));
    };
    const std::pair<model::Token, int> goes_on{best, kernels::finish_none},
        stops{best, kernels::finish_stop}, runs_out{best, kernels::finish_length};

    CHECK(after({}, {.stops = {{9}, {best}}}) == stops);
    CHECK(after({7, 8, 9}, {.stops = {{1, 2}, {8, 9, best}}}) == stops);
    CHECK(after({7, 8, 9}, {.stops = {{7, 9, best}, {best, 9}}}) == goes_on);
    CHECK(after({9}, {.prompt = {8}, .stops = {{8, 9, best}}}) == goes_on);
    CHECK(after({}, {.prompt = {8}, .sampling = {.bad_words = {{8, best}}}}) == goes_on);

    CHECK(after({8}, {.max_tokens = 3}) == goes_on);
    CHECK(after({8, 9}, {.max_tokens = 3}) == runs_out);
    CHECK(after({8, 9}, {.max_tokens = 3, .stops = {{best}}}) == stops);

    CHECK(after({8, 9}, {.min_tokens = 2, .stops = {{best}}}) == stops);
    CHECK(after({8, 9}, {.min_tokens = 3, .stops = {{best}}}).first == leaders[1]);
    CHECK(after({8, 9}, {.min_tokens = 3, .stops = {{9, best}}}) == goes_on);
}

TEST_CASE("A task that bans all tokens but one gets that one, and one that bans all gets none") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f16");
    const oracle::Vector logits(rig.layout().vocabulary);
    pipe::Task task{.sampling = {.temperature = GENERATE(0.0, 1.0), .top_k = 3, .top_p = 0.9F}};
    for (model::Token token = 0; token < tiny_end_token; token++)
        task.sampling.bad_words.push_back({token});
    CHECK(choose_token(rig, logits, task).result.token == tiny_end_token);

    task.sampling.bad_words.push_back({tiny_end_token});
    const kernels::ControlPage page = choose_token(rig, logits, task).page;
    CHECK(page.finish == kernels::finish_no_token);
    CHECK(page.result_count == 0);
}

}  // namespace coild::tests
