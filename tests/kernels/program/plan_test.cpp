// The whole plan, run by the pipeline.
#include <cmath>
#include <map>

#include "model/graph/builder.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"

namespace coild::tests {
namespace {

/// One task that fills the context, and short ones that share its cycles.
std::vector<pipe::Task> mixed_tasks(const Rig& rig) {
    std::vector<pipe::Task> tasks{scoring_task(rig, rig.layout().context - 5, 5),
                                  scoring_task(rig, 1, 4), scoring_task(rig, 13, 6),
                                  scoring_task(rig, 31, 3)};
    tasks.back().score_from.reset();  // Most of its rows then skip the end of the plan.
    return tasks;
}

void require_same_runs(Rig& usual, Rig& other) {
    const auto expected = run_tasks(usual.machine(), mixed_tasks(usual)).tasks;
    const auto actual = run_tasks(other.machine(), mixed_tasks(usual)).tasks;
    for (std::size_t i = 0; i < expected.size(); i++) require_same_bits(actual[i], expected[i]);
}

void require_same_runs(Rig& usual, const Setup& other_setup) {
    Rig other(other_setup);
    require_same_runs(usual, other);
}

}  // namespace

TEST_CASE("The plan gives the oracle's log-probabilities for prompts and new tokens") {
    const std::string family = EACH_FAMILY;
    const std::string format = GENERATE("f32", "f16", "bf16", "q8", "q4", "mixed", "experts-f32",
                                        "windows-f32", "windows-mixed", "sinks", "hybrid");
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const std::vector<pipe::Task> tasks = mixed_tasks(rig);
    const auto done = run_tasks(rig.machine(), tasks).tasks;
    for (std::size_t i = 0; i < tasks.size(); i++) require_like_oracle(rig, tasks[i], done[i]);
}

TEST_CASE("A graph in which nothing can be fused gives the oracle's log-probabilities too") {
    const std::string family = EACH_FAMILY;
    CAPTURE(family);
    Setup setup = setup_for(family, "bf16");
    setup.change = [](model::Model& opened) {
        const model::Scope layer{"model.layers.0", 0};
        const model::op::Rotate rotary = opened.graph.all<model::op::Rotate>()[0];
        model::GraphBuilder g(opened.checkpoint, opened.graph.context);
        const model::Value x = g.embed({"model.embed_tokens"}, 270, 160);
        const model::Value h = g.rms_norm(x, layer / "input_layernorm", 1e-5F);
        const model::Value q = g.linear(h, layer / "self_attn.q_proj", 160);
        const model::Value k = g.linear(x * 0.5F, layer / "self_attn.k_proj", 160);
        const model::Value attended =
            g.attend(g.rotate(q, rotary), g.rotate(k, rotary), q, 80, 0.1F);
        const model::Value inner = g.gelu_tanh(attended.slice(30, 100)) * g.silu(q.slice(7, 100));
        const model::Value down = g.linear(inner + h.slice(3, 100), layer / "mlp.down_proj", 160);
        const model::Value hidden = g.rms_norm((x + down) + x, {"model.norm"}, 1e-5F);
        opened.graph = g.finish(g.output_head(hidden, true) * 0.25F);
    };
    Rig rig(setup);
    const std::vector<pipe::Task> tasks = mixed_tasks(rig);
    const auto done = run_tasks(rig.machine(), tasks).tasks;
    for (std::size_t i = 0; i < tasks.size(); i++) require_like_oracle(rig, tasks[i], done[i]);
}

TEST_CASE("An embedding is the last of the oracle's final hidden states, or their mean") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const std::vector<model::Token> prompt = scoring_task(rig, 53, 0).prompt;
    std::vector<pipe::Task> tasks{scoring_task(rig, 13, 6)};
    using pipe::Pooling;
    for (const Pooling pooling :
         {Pooling{Pooling::last, false}, {Pooling::mean, false}, {Pooling::mean, true}})
        tasks.push_back({.prompt = prompt, .pooling = pooling});
    const auto done = run_tasks(rig.machine(), tasks).tasks;
    require_like_oracle(rig, tasks[0], done[0]);

    const oracle::Rows states = oracle::hidden_states(rig.model(), prompt);
    for (std::size_t i = 1; i < tasks.size(); i++) {
        CAPTURE(i);
        oracle::Vector expected(states[0].size());
        const auto pooled =
            std::span(states).last(tasks[i].pooling->kind == Pooling::mean ? states.size() : 1);
        for (const oracle::Vector& state : pooled) expected = oracle::add(expected, state);
        const double length = std::sqrt(oracle::multiply({expected}, expected)[0]);
        const double divisor =
            tasks[i].pooling->unit_length ? length : static_cast<double>(pooled.size());
        double squares = 0;
        REQUIRE(done[i].embedding.size() == expected.size());
        for (std::size_t d = 0; d < expected.size(); d++)
            squares += std::pow(done[i].embedding[d] * divisor - expected[d], 2);
        const double allowed = format == "q4" ? 0.25 : format == "q8" ? 0.02 : 1e-3;
        CHECK(std::sqrt(squares) <= allowed * length);
        CHECK(run_tasks(rig.machine(), {tasks[i]}).tasks[0].embedding == done[i].embedding);
    }
}

TEST_CASE("The GPU kernels give a task the same bits alone as among others") {
    const std::string format = GENERATE("f32", "f16", "bf16", "q8", "q4", "experts-q8");
    CAPTURE(format);
    Rig& rig = Rig::shared("gpu", format);
    const std::vector<pipe::Task> tasks = mixed_tasks(rig);
    const auto together = run_tasks(rig.machine(), tasks).tasks;
    for (std::size_t i = 0; i < tasks.size(); i++)
        require_same_bits(run_tasks(rig.machine(), {tasks[i]}).tasks[0], together[i]);
}

TEST_CASE("The CPU kernels and the GPU kernels give the same bits") {
    const std::string format =
        GENERATE("f32", "f16", "bf16", "q8", "q4", "mixed", "experts-f32", "experts-q8",
                 "experts-q4_k", "windows-f32", "windows-mixed", "sinks", "hybrid");
    CAPTURE(format);
    Rig &cpu = Rig::shared("cpu", format), &gpu = Rig::shared("gpu", format);
    require_same_runs(cpu, gpu);
    CHECK(cpu.machine().identity == gpu.machine().identity);
}

TEST_CASE("The GPU kernels give the same bits at any row budget and depth") {
    const auto [format, rows] =
        GENERATE(table<std::string, std::uint32_t>({{"f32", 7}, {"q4", 1}}));
    CAPTURE(format);
    Setup setup = setup_for("gpu", format);
    setup.options.max_rows = rows;
    setup.options.depth = 5;
    require_same_runs(Rig::shared("gpu", format), setup);
}

TEST_CASE("No tile shape, dot product or way of launching changes a bit") {
    using Tuning = std::map<std::string, int>;
    const Tuning no_vnni{{"DOT_VNNI", 0}}, portable{{"DOT_VNNI", 0}, {"DOT_SIMD", 0}};
    const Tuning tiles{{"TILE_ROWS", 3},      {"TILE_VECTORS", 2},      {"MATMUL_ROWS", 5},
                       {"ATTENTION_ROWS", 2}, {"ATTENTION_VECTORS", 2}, {"ATTENTION_PIECES", 1},
                       {"STREAMS", 3},        {"PREFETCH_BYTES", 1024}};
    const auto both = [](Tuning one, const Tuning& other) {
        one.insert(other.begin(), other.end());
        return one;
    };
    const auto [family, format, tuning] = GENERATE_COPY(table<std::string, std::string, Tuning>({
        {"cpu", "f32", both(tiles, {{"FUSE", 0}})},
        {"cpu", "q8", both(tiles, no_vnni)},
        {"cpu", "q4", both(tiles, portable)},
        {"cpu", "mixed", both(tiles, portable)},
        {"gpu", "q8",
         Tuning{{"MATMUL_ROWS", 3}, {"TEAM", 128}, {"MATVEC_COLUMNS", 16}, {"MATVEC_GROUPS", 1}}},
    }));
    CAPTURE(family, format, tuning.size());
    Setup setup = setup_for(family, format);
    setup.options.tuning = tuning;
    require_same_runs(Rig::shared(family, format), setup);
}

}  // namespace coild::tests
