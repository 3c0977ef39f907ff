// mask, and how select steps an automaton, against the host's stepper.
#include "model/constraint/constraint.h"

#include <utility>

#include "pipe/machine/options_page.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/automaton.h"

namespace coild::tests {
namespace {

using Kind = model::ConstraintPart::Kind;

pipe::Task constrained_task(Kind kind, const std::string& text, std::uint64_t seed = 0) {
    const model::Constraint constraint{{{{kind, text}}}};
    return {.prompt = {100, 101},
            .max_tokens = 60,
            .stops = {{tiny_end_token}},
            .sampling = {.seed = seed},
            .automaton = std::make_shared<const model::Automaton>(compile(constraint)),
            .labels = std::vector<model::Token>(kernels::max_labels, 2)};
}

/// The tokens that `mask` allows after `history`, for a task that has just taken its slot.
std::vector<model::Token> allowed_by_device(Rig& rig, const std::vector<model::Token>& history) {
    const auto length = static_cast<std::uint32_t>(history.size());
    rig.write(pipe::page::tokens, history);
    rig.gather({{.rows = 1, .logit_rows = 1}}, {{length - 1, length}});
    rig.run("mask");
    const auto mask = rig.read<std::uint32_t>(rig.buffer("masks"));
    std::vector<model::Token> allowed;
    for (std::uint32_t token = 0; token < rig.layout().tokens; token++)
        if ((mask[token / 32] >> token % 32 & 1) != 0) allowed.push_back(static_cast<int>(token));
    return allowed;
}

std::vector<model::Token> allowed_by_host(const model::Tokenizer& tokenizer,
                                          const oracle::Stepper& place) {
    std::vector<model::Token> allowed;
    for (model::Token token = 0; std::cmp_less(token, tokenizer.size()); token++) {
        if (token == tiny_end_token ? place.ending() != model::Automaton::unfinished
                                    : oracle::Stepper(place).step(tokenizer.bytes(token)))
            allowed.push_back(token);
    }
    return allowed;
}

std::string text_of(const Rig& rig, const pipe::FinishedTask& done) {
    std::string text;
    for (const pipe::TokenResult& result : done.results) {
        if (result.token != tiny_end_token) text += rig.model().tokenizer.bytes(result.token);
    }
    return text;
}

}  // namespace

TEST_CASE("A mask allows just the tokens whose bytes the automaton takes") {
    const std::string family = EACH_FAMILY;
    const auto [kind, text] = GENERATE(table<Kind, std::string>(
        {{Kind::regex, "([a1]{2,9}|é+|:,)*"},
         {Kind::regex, "( [a-z]{1,4}[.]?| [a-z]{2}|ing[0-9])*"},
         {Kind::schema, R"({"type": "array", "minItems": 3})"},
         {Kind::schema, R"({"items": {"type": "string", "maxLength": 3}, "type": "array"})"}}));
    CAPTURE(family, text);
    Rig& rig = Rig::shared(family, "f32");
    const model::Tokenizer& tokenizer = rig.model().tokenizer;
    const pipe::Task task = constrained_task(kind, text);
    std::vector<kernels::OptionsPage> options(1);
    write_options_page(task, options[0]);
    rig.write(pipe::page::options, options);
    rig.write(pipe::page::automata, task.automaton->words);

    std::mt19937 random(1);
    std::vector<model::Token> history = task.prompt;
    oracle::Stepper place(*task.automaton);
    for (int step = 0; step < 80; step++) {
        CAPTURE(history);
        const std::vector<model::Token> allowed = allowed_by_host(tokenizer, place);
        REQUIRE(allowed_by_device(rig, history) == allowed);
        history.push_back(allowed[random() % allowed.size()]);
        if (history.back() != tiny_end_token && place.step(tokenizer.bytes(history.back())))
            continue;
        history = task.prompt;
        place = oracle::Stepper(*task.automaton);
    }
}

TEST_CASE("A constrained task stops as soon as it is complete, whatever its options favour") {
    const std::string family = EACH_FAMILY;
    CAPTURE(family);
    Rig& rig = Rig::shared(family, "f32");
    pipe::Task task = constrained_task(Kind::literal, "xyz");
    task.sampling.logit_bias = {{'q', 100}, {tiny_end_token, 100}, {100, 100}};
    task.sampling.repetition_penalty = 2;
    task.sampling.top_k = 1;
    const pipe::FinishedTask done = run_tasks(rig.machine(), {task}).tasks[0];
    CHECK(done.finish == pipe::Finish::stop);
    CHECK(done.results.size() == 3);
    CHECK(text_of(rig, done) == "xyz");

    task.sampling.bad_words = {{'y'}};
    CHECK(run_tasks(rig.machine(), {task}).tasks[0].finish == pipe::Finish::no_token);
}

TEST_CASE("A constrained task has the same bits with guesses as among many others") {
    const std::string family = EACH_FAMILY;
    CAPTURE(family);
    Rig& rig = Rig::shared(family, "f32");
    std::vector<pipe::Task> tasks;
    for (std::uint64_t seed = 0; seed < 6; seed++)
        tasks.push_back(constrained_task(Kind::regex, "(uvwx[yz]){6}q*", seed));
    const pipe::FinishedTasks together = run_tasks(rig.machine(), tasks);
    for (std::size_t i = 0; i < 2; i++) {
        const pipe::FinishedTasks alone = run_tasks(rig.machine(), {tasks[i]});
        CHECK(alone.stats.accepted_drafts > 0);
        CHECK(alone.tasks[0].finish == pipe::Finish::stop);
        CHECK(oracle::accepts(*tasks[i].automaton, text_of(rig, alone.tasks[0])));
        require_same_bits(alone.tasks[0], together.tasks[i]);
    }
}

}  // namespace coild::tests
