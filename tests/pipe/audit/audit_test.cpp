#include <random>

#include "pipe/audit/diff.h"
#include "pipe/audit/log_reader.h"
#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/pipe/support/audit_runs.h"
#include "tests/pipe/support/rig.h"
#include "tests/pipe/support/saboteur.h"

namespace coild::tests {
namespace {

using namespace pipe;
using Kind = AuditDifference::Kind;

#ifdef __SANITIZE_ADDRESS__
constexpr int flip_trials = 12;  // Reading a log is ten times slower here.
#else
constexpr int flip_trials = 100;
#endif

/// A bit to flip before a probe of the audited plan, and what the diff must then say.
struct Flip {
    std::size_t probe = 0;
    BufferId buffer = 0;
    std::size_t bit = 0;
    std::string step;
    Kind kind = Kind::changed_between_steps;
};

/// Chooses a live bit of the cycle's first row, or of the first block of keys and values.
Flip choose_flip(const Machine& machine, const AuditPlan& audit, Role role, std::mt19937& random) {
    const auto is_audit = [&](std::size_t i) { return audit.steps[i].name == "audit"; };
    std::vector<std::size_t> launch_of_probe;
    for (std::size_t i = 0; i < audit.steps.size(); i++)
        if (is_audit(i)) launch_of_probe.push_back(i);
    for (;;) {
        const std::size_t index = random() % audit.probes.size();
        const Probe& probe = audit.probes[index];
        const BufferId id = machine.plan.buffer_named(probe.buffer);
        const Buffer& buffer = machine.plan.buffers[id];
        if ((buffer.role == Role::scratch ? Role::activations : buffer.role) != role) continue;
        if (role == Role::cache && probe.written) continue;  // That probe covers one position.
        const std::size_t launch = launch_of_probe[index];
        const std::size_t bytes =
            role == Role::cache
                ? machine.layout.kv_block_bytes(
                      1, machine.plan.variants[audit.steps[launch].params.variant].head_width)
                : std::size_t{audit.steps[launch].params.inputs} * 4;
        const Kind kind = !probe.after    ? Kind::changed_between_steps
                          : probe.written ? Kind::different_output
                                          : Kind::changed_during_step;
        return {index, id, random() % (bytes * 8), probe.step, kind};
    }
}

TEST_CASE("Each of 100 flipped bits is traced to its step and buffer") {
    const auto [architecture, weights] =
        GENERATE(table<std::string, std::string>({{"gpt2", "f32"},
                                                  {"llama", "q8"},
                                                  {"qwen2", "q8"},
                                                  {"qwen3", "q8"},
                                                  {"granitemoe", "q8"}}));
    INFO(architecture);
    const RigModel tiny(architecture);
    // With a launch for each step, there is a moment between any two.
    Machine machine = make_machine(
        tiny.model, {.weights = weights, .depth = 3, .max_tasks = 1, .tuning = {{"FUSE", 0}}});
    const BufferPlaces places = machine.weights->places(machine.last.arena);
    const auto clean = tiny.folder.path() / "clean", spoilt = tiny.folder.path() / "spoilt";
    const AuditPlan audit = add_audit(machine.plan, machine.layout, audit_of_all(clean));
    const Task task = audited_task(17, 1, 2);
    run_audited(machine, audit_of_all(clean), {task});

    std::mt19937 random(1);
    for (int trial = 0; trial < flip_trials; trial++) {
        const Role role = std::array{Role::weights, Role::activations, Role::cache}[trial % 3];
        const Flip flip = choose_flip(machine, audit, role, random);
        const std::size_t cycle = random() % 2;
        {
            const Saboteur saboteur(
                cycle * audit.probes.size() + flip.probe,
                [&] { flip_bit(places[flip.buffer], flip.bit); }, "step_audit");
            run_audited(machine, audit_of_all(spoilt), {task});
        }
        if (role == Role::weights) flip_bit(places[flip.buffer], flip.bit);
        if (role == Role::activations) fill(places[flip.buffer], std::byte{});

        const AuditDiff diff =
            trial % 2 == 0 ? diff_audit_logs(clean, spoilt) : diff_audit_logs(spoilt, clean);
        CAPTURE(trial, diff.text());
        REQUIRE(diff.first);
        CHECK(diff.first->step == flip.step);
        CHECK(diff.first->buffer == machine.plan.buffers[flip.buffer].name);
        CHECK(diff.first->kind == flip.kind);
        CHECK(diff.first->runs[0] == cycle + 1);
    }
    run_audited(machine, audit_of_all(spoilt), {task});
    CHECK_FALSE(diff_audit_logs(clean, spoilt).first);
}

TEST_CASE("An audit changes no result, and adds no launch once it is off") {
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.tuning = {{"FUSE", 0}}});
    const Task task = audited_task(5, 1);
    Rig rig(machine);
    const auto run = [&] {
        const Saboteur counter;
        const auto bits = bits_of(task, rig.run(task).results);
        return std::pair(bits, counter.launches());
    };
    const auto before = run();
    // So short a task leaves the two layers nothing to merge.
    CHECK(before.second == task.max_tokens * (machine.plan.steps.size() - 2));

    rig.pipeline().start_audit({.file = tiny.folder.path() / "log", .steps = {"layer?.qkv"}});
    CHECK_THROWS_WITH(rig.pipeline().start_audit({}), mentions("is running"));
    const auto during = run();
    CHECK(during.first == before.first);
    // Each of two steps has its input checked twice and its output once.
    CHECK(during.second == before.second + std::size_t{task.max_tokens} * 2 * 3);
    rig.call([&](const Yield& yield) { rig.pipeline().stop_audit(yield); });
    CHECK(run() == before);

    CHECK_THROWS_WITH(rig.pipeline().start_audit({.file = tiny.folder.path() / "log"}),
                      mentions("File exists"));
    CHECK_THROWS_WITH(rig.pipeline().start_audit({.steps = {"layer9.*"}}), mentions("No step"));
}

TEST_CASE("An audit counts NaNs, and says when a log was full") {
    const std::string weights = GENERATE("f32", "q8");
    const RigModel tiny;
    Machine machine = make_machine(tiny.model, {.weights = weights, .speculation = 0});
    const auto file = tiny.folder.path() / "log";

    run_audited(machine, audit_of_all(file),
                {{.prompt = {7, RigModel::nan_token}, .max_tokens = 1}});
    const AuditLog log = read_audit_log(file);
    const auto count = [&](std::uint32_t position, const std::string& step,
                           const std::string& buffer) {
        const auto& counts =
            std::ranges::find(log.rows, position, &AuditLog::Row::position)->non_finite;
        const auto probe = std::ranges::find_if(log.probes, [&](const Probe& candidate) {
            return candidate.step == step && candidate.buffer == buffer && candidate.after;
        });
        REQUIRE(probe != log.probes.end());
        const auto found = counts.find(probe - log.probes.begin());
        return found == counts.end() ? 0 : found->second;
    };
    CHECK(count(0, "embed", "wte.weight") == 1);  // The weight, or its block's scale.
    CHECK(count(0, "embed", "residual") == 0);
    CHECK(count(1, "embed", "residual") == (weights == "f32" ? 1 : 32));
    CHECK(count(1, "layer0.store_kv", "layer0.cache") == 2 * 48);
    if (weights == "q8") CHECK(count(1, "layer0.qkv_quantize", "quantized") == 2);

    for (const AuditOptions& options : {AuditOptions{.file = file, .max_cycle_bytes = 4000},
                                        AuditOptions{.file = file, .max_file_bytes = 60'000}}) {
        const AuditStats stats = run_audited(machine, options, {audited_task(20, 1, 60)});
        CHECK(stats.rows != 0);
        CHECK(stats.dropped_rows != 0);
        CHECK(stats.rows + stats.dropped_rows == 79);
        CHECK_THAT(diff_audit_logs(file, file).text(), mentions("A log was full"));
    }
}

TEST_CASE("A log reads the same with a BOM, CRLF or no last newline, and damage is named") {
    const RigModel tiny;
    Machine machine = make_machine(tiny.model);
    const auto file = tiny.folder.path() / "log", other = tiny.folder.path() / "other";
    run_audited(machine, {.file = file}, {audited_task(5, 1)});
    const std::string text = read_file(file);
    std::string saved = "\xEF\xBB\xBF";
    for (const char letter : text) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
    write_file(other, saved.substr(0, saved.rfind("\r\n{\"end")));
    CHECK(diff_audit_logs(file, other).common_rows == 7);
    write_file(other, text.substr(0, text.rfind("\n{\"end") - 30));
    CHECK(diff_audit_logs(file, other).common_rows == 6);

    write_file(other, std::string(text).insert(text.find("sums") + 7, "x"));
    CHECK_THROWS_WITH(diff_audit_logs(file, other), mentions("line 2"));
    CHECK_THROWS_WITH(diff_audit_logs(file, tiny.folder.path() / "config.json"),
                      mentions("line 1"));
}

TEST_CASE("The checksum notices swapped and doubled words") {
    std::mt19937 random(1);
    for (int trial = 0; trial < 2000; trial++) {
        std::vector<std::uint32_t> words(2 + random() % 60);
        for (std::uint32_t& word : words) word = random() >> (trial % 2 == 0 ? 0 : 30);
        const std::size_t i = random() % words.size(), j = random() % words.size();
        if (words[i] == words[j]) continue;
        std::vector<std::uint32_t> swapped = words, doubled = words, paired = words;
        std::swap(swapped[i], swapped[j]);
        doubled[i] = words[j];
        paired[i] ^= 1U << 31;
        paired[j] ^= 1U << 31;
        for (const auto& changed : {swapped, doubled, paired})
            REQUIRE(checksum_of(std::as_bytes(std::span(changed))) !=
                    checksum_of(std::as_bytes(std::span(words))));
    }
}

}  // namespace
}  // namespace coild::tests
