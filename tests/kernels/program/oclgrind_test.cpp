// These tests are hidden from a plain run: oclgrind.cmake runs them on Oclgrind's simulated device,
// which watches every access for races, wrong addresses and values that were never written.
#include "model/constraint/constraint.h"
#include "pipe/compile/compile.h"
#include "pipe/device/discovery.h"
#include "pipe/machine/machine.h"
#include "pipe/program/program.h"
#include "pipe/weights/load.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

/// "q4" has superblocks in one matrix, blocks in the others, and a KV cache of bytes.
Setup simulated_setup(const std::string& kernels, const std::string& weights) {
    const pipe::Defines rows_of_each_product{{"FUSED_ROWS", 3}, {"MATVEC_MOST_ROWS", 8}};
    return {.model = {.layers = 1,
                      .width = 20,
                      .heads = 2,
                      .inner = weights == "q4" ? 250U : 70U,
                      .context = 20,
                      .vocabulary = 272,
                      .architecture = weights == "q4"    ? "qwen3"
                                      : weights == "f32" ? "gpt2"
                                                         : "granitemoe",
                      .experts = 3},
            .options = {.device = "Oclgrind",
                        .weights = weights == "q4" ? "q4_k" : "f32",
                        .kv_type = weights == "q4" ? "q8" : "",
                        .storage = kernels == "gpu" ? "private" : "shared",
                        .kernels = kernels,
                        .max_tasks = 2,
                        .max_rows = 9,
                        .tuning = kernels == "gpu" ? rows_of_each_product : pipe::Defines(),
                        .allocation_bytes = 0}};
}

/// Takes every branch of `select` that an option can switch on.
pipe::Task with_every_option(pipe::Task task) {
    task.stops = {{7}, {8, 9}};
    task.min_tokens = task.max_tokens;
    task.sampling.bad_words = {{1}, {2, 3}};
    task.sampling.logit_bias = {{4, 1.0F}, {5, -1.0F}};
    const model::Constraint strings{
        {{{model::ConstraintPart::Kind::schema, R"({"type":"string"})"}}}};
    task.automaton = std::make_shared<const model::Automaton>(compile(strings));
    return task;
}

}  // namespace

TEST_CASE("The plan has no race and stays within its buffers", "[.races]") {
    const std::string family = EACH_FAMILY,
                      format = GENERATE(as<std::string>{}, "f32", "q4", "experts");
    CAPTURE(family, format);
    Rig rig(simulated_setup(family, format));
    std::vector tasks{scoring_task(rig, 17, 1), with_every_option(scoring_task(rig, 2, 2))};
    tasks[0].score_from = 16;
    tasks.push_back({.prompt = {1, 2}, .pooling = pipe::Pooling{pipe::Pooling::mean}});
    const auto together = run_tasks(rig.machine(), tasks).tasks;
    CHECK(together[2].embedding.size() == rig.layout().width);
    for (std::size_t i = 0; i < 2; i++) require_like_oracle(rig, tasks[i], together[i]);
    require_same_bits(run_tasks(rig.machine(), {tasks[1]}).tasks[0], together[1]);
    require_audit_like_host(rig);

    const pipe::Task repeating{
        .prompt = {9, 9, 9, 9}, .max_tokens = 4, .sampling = {.logit_bias = {{9, 100}}}};
    CHECK(run_tasks(rig.machine(), {repeating}).stats.accepted_drafts == 1);
}

// Oclgrind 21.10 forgets what it knew of a buffer when the host fills it or writes a part of it.
// An engine does both, so this test runs a cycle by hand and sends each buffer whole.
TEST_CASE("The plan uses no value that was never written", "[.unwritten]") {
    const std::string family = EACH_FAMILY,
                      format = GENERATE(as<std::string>{}, "f32", "q4", "experts");
    CAPTURE(family, format);
    const Setup setup = simulated_setup(family, format);
    const model::Model model = make_model(setup);
    const pipe::Device device(pipe::find_devices(setup.options.device, 0).front(),
                              pipe::Storage::shared);
    pipe::Layout layout = pipe::Source(model).choose_layout(setup.options, device);
    layout.fused = false;
    const pipe::Plan plan = pipe::compile(model.graph, layout);
    pipe::Pages pages(device, layout, model.tokenizer);
    const pipe::Arena arena(device, plan, pages.buffers(), 0);
    const pipe::Weights weights =
        load_weights(device, test_workers(), plan, make_recipes(model.checkpoint, plan), 0, {});
    const pipe::BufferPlaces places = weights.places(arena);
    const pipe::Launches launches(device, build_program(device, {plan, layout}), plan, layout,
                                  plan.steps, places, plan.shortcuts);

    const pipe::Task task =
        with_every_option({.prompt = {10, 11, 12},
                           .max_tokens = 1,
                           .sampling = {.repetition_penalty = 2, .top_k = 9, .top_p = 0.5F},
                           .top_logprobs = 1,
                           .labels = {6}});
    const std::vector<pipe::BlockId> blocks{1};
    pipe::Batch batch(1);
    batch[0].new_task = &task;
    batch[0].tokens = task.prompt;
    batch[0].state.tables = {{{blocks}, {blocks}}};
    batch[0].rows = batch[0].min_position = 3;
    batch[0].logit_rows = 1;

    pipe::Events events;
    pages.send(batch, 0, events);
    for (pipe::BufferId id = 0; id < plan.buffers.size(); id++) {
        const pipe::Role role = plan.buffers[id].role;
        // The kernels score several keys at once, and then drop those past a row's position.
        if (role == pipe::Role::pages || role == pipe::Role::activations ||
            role == pipe::Role::cache)
            copy(places[id], places[id].host());
    }
    launches.enqueue({1, 1, 3, 1, 1, 3, 1}, events);
    const pipe::CycleResults fetched = pages.fetch(batch, 0, events);
    cl::Event::waitForEvents(events);
    REQUIRE(fetched.control_pages[0].result_count == 1);
    const oracle::Vector logprobs = oracle::log_softmax(oracle::logits(model, task.prompt).back());
    CHECK(std::abs(fetched.results[0].logprob - logprobs.at(fetched.results[0].token)) < 0.5);
}

// This shows that the tests above can fail: CTest requires Oclgrind to report the read.
TEST_CASE("A row past the context makes embed read past its buffer", "[.planted]") {
    Rig rig(simulated_setup("cpu", "f32"));
    rig.gather(1);
    rig.write<kernels::Row>(rig.buffer("rows"), {{.position = rig.layout().context + 2}});
    REQUIRE_NOTHROW(rig.run("embed"));
}

}  // namespace coild::tests
