// Weights that change under a running pipeline: on purpose, and by damage.
#include <cmath>
#include <optional>
#include <set>

#include <spdlog/spdlog.h>

#include "pipe/engine/updater.h"
#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/pipe/support/rig.h"
#include "tests/pipe/support/saboteur.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// A model of a RigModel's shape without its NaN.
struct SoundModel {
    SoundModel(const std::string& architecture, std::uint64_t seed,
               decltype(TinyModel::edit) edit = {})
        : model([&] {
              TinyModel tiny = RigModel::recipe(architecture);
              tiny.seed = seed;
              tiny.tied = true;
              tiny.edit = std::move(edit);
              write_tiny_model(folder.path(), tiny);
              return model::open_model(folder.path());
          }()) {}

    TemporaryFolder folder;
    model::Model model;
};

Task long_task() {
    return {.prompt = random_tokens(40, 1), .max_tokens = 50, .sampling = {.seed = 1}};
}

std::vector<std::uint32_t> fresh_bits(Machine& machine) {
    return bits_of(long_task(), run_tasks(machine, {long_task()}).tasks[0].results);
}

UpdateResult apply_update(Rig& rig, Updater& updater, const std::filesystem::path& path) {
    UpdateResult result;
    rig.call([&](const Yield& yield) { result = updater.update(path, yield); });
    return result;
}

TEST_CASE("Running tasks end on the old weights while new ones give a fresh machine's bits") {
    const auto [architecture, weights] = EACH_MODEL;
    const std::string storage = GENERATE("shared", "private", "managed");
    INFO(architecture + " " + weights + " " + storage);
    const SoundModel before(architecture, 1), after(architecture, 2);
    // With draft tokens, a model that repeats itself could finish the old task too early.
    Machine machine =
        make_machine(before.model, {.weights = weights, .storage = storage, .speculation = 0});
    Machine fresh = make_machine(after.model, {.weights = weights});
    const auto old_bits = fresh_bits(machine), new_bits = fresh_bits(fresh);
    REQUIRE(old_bits != new_bits);

    const Task task = long_task();
    Rig rig(machine);
    Pipeline& pipeline = rig.pipeline();
    Updater updater(before.model, machine, pipeline);
    const FinishedTask& old_task = rig.submit(task);
    rig.run_until([&] { return old_task.results.size() > 3; });
    pipeline.set_paused(task.client, true);
    const UpdateResult result = apply_update(rig, updater, after.folder.path());
    CHECK(result.previous_version == engine_info(machine).weights_version);
    CHECK(result.weights_version == engine_info(fresh).weights_version);
    CHECK(pipeline.version().fingerprint == engine_info(fresh).fingerprint);

    const FinishedTask& new_task = rig.submit(task);
    pipeline.set_paused(task.client, false);
    rig.run_until([&] { return new_task.results.size() > 20; });
    CHECK(old_task.results.size() > 20);  // The versions take turns.
    CHECK(pipeline.stats().weight_versions == 2);
    rig.run_until_idle();
    CHECK(bits_of(task, old_task.results) == old_bits);
    CHECK(bits_of(task, new_task.results) == new_bits);
    CHECK(new_task.cached_tokens == 0);
    CHECK(pipeline.stats().weight_versions == 1);

    const std::weak_ptr memory = pipeline.weights()->tensors.begin()->second.memory;
    rig.call([&](const Yield& yield) { updater.revert(yield); });
    CHECK(pipeline.version().weights_version == engine_info(machine).weights_version);
    CHECK(bits_of(task, rig.run(task).results) == old_bits);
    CHECK(memory.expired());
}

TEST_CASE("Updates and a revert that are asked for together take effect in order") {
    const SoundModel before("gpt2", 1), second("gpt2", 2), third("gpt2", 3);
    Machine machine = make_machine(before.model);
    Rig rig(machine);
    Updater updater(before.model, machine, rig.pipeline());
    std::vector<UpdateResult> results;
    for (const SoundModel* next : std::vector<const SoundModel*>{&second, nullptr, &third}) {
        pipe::spawn(rig.executor(), [&, next](const Yield& yield) {
            results.push_back(next ? updater.update(next->folder.path(), yield)
                                   : updater.revert(yield));
        });
    }
    rig.run_until([&] { return results.size() == 3; });

    const std::string original = machine.weights->version();
    CHECK(results[0].previous_version == original);
    CHECK(results[1].previous_version == results[0].weights_version);
    CHECK(results[1].weights_version == original);
    CHECK(results[2].previous_version == original);
    CHECK(rig.pipeline().version().weights_version == make_machine(third.model).weights->version());
}

TEST_CASE("Only the tensors that differ are uploaded") {
    const auto [name, weights, changed] = GENERATE(table<std::string, std::string, std::uint32_t>({
        {"h.1.mlp.c_fc.weight", "q8", 1},
        {"ln_f.weight", "f32", 1},
        // A quantised head is balanced by this gain: so are the norm's bias and two sets of scales.
        {"ln_f.weight", "q8", 5},
        {"none", "f32", 0},
    }));
    const std::string edited = name;
    CAPTURE(edited);
    const SoundModel before("gpt2", 1);
    const SoundModel after("gpt2", 1, [&](const std::string& tensor, std::span<float> values) {
        if (tensor == edited) values[3] += 3;
    });
    Machine machine = make_machine(before.model, {.weights = weights});
    Machine fresh = make_machine(after.model, {.weights = weights});
    Rig rig(machine);
    Updater updater(before.model, machine, rig.pipeline());
    const UpdateResult result = apply_update(rig, updater, after.folder.path());
    CHECK(result.changed_tensors == changed);
    CHECK(result.sent_bytes < engine_info(machine).weight_bytes / 4);
    CHECK(result.weights_version == engine_info(fresh).weights_version);
    CHECK(bits_of(long_task(), rig.run(long_task()).results) == fresh_bits(fresh));
}

TEST_CASE("Updates that each leave another tensor behind do not pile up memory") {
    const SoundModel before("gpt2", 1);
    const std::string storage = GENERATE("shared", "private");
    Machine machine = make_machine(before.model, {.storage = storage});
    Rig rig(machine);
    Updater updater(before.model, machine, rig.pipeline());
    std::optional<SoundModel> after;
    for (int round = 1; round <= 16; round++) {
        // Tensor i of the file changes in every round up to the i-th.
        int index = 0;
        after.emplace("gpt2", 1, [&](const std::string& /*name*/, std::span<float> values) {
            values[0] = static_cast<float>(std::min(round, ++index)) / 16;
        });
        apply_update(rig, updater, after->folder.path());
        std::set<const DeviceMemory*> held;
        std::size_t bytes = 0;
        for (const auto& [buffer, tensor] : rig.pipeline().weights()->tensors) {
            if (tensor.memory != machine.weights->tensors.at(buffer).memory &&
                held.insert(tensor.memory.get()).second)
                bytes += tensor.memory->bytes();
        }
        CHECK(bytes <= engine_info(machine).weight_bytes * 4 / 3);
    }
    Machine fresh = make_machine(after->model);
    CHECK(bits_of(long_task(), rig.run(long_task()).results) == fresh_bits(fresh));
}

TEST_CASE("An update with a value that the format cannot hold changes nothing") {
    const auto [weights, value] = GENERATE(table<std::string, float>(
        {{"f32", NAN}, {"f32", INFINITY}, {"q8", NAN}, {"q8", -INFINITY}, {"q8", 1e9F}}));
    const SoundModel before("gpt2", 1);
    Machine machine = make_machine(before.model, {.weights = weights});
    const auto expected = fresh_bits(machine);
    std::vector<NamedTensor> tensors{
        {"h.0.ln_1.bias", {48}, std::vector<float>(48)},
        {"h.1.attn.c_proj.weight", {48, 48}, std::vector<float>(2304)}};
    tensors[1].values[2000] = value;
    const auto file = before.folder.path() / "update.safetensors";
    write_file(file, safetensors_bytes(tensors, Dtype::f32));

    Rig rig(machine);
    Updater updater(before.model, machine, rig.pipeline());
    CHECK_THROWS_WITH(apply_update(rig, updater, file), mentions("h.1.attn.c_proj.weight NaN"));
    CHECK(rig.pipeline().version().weights_version == engine_info(machine).weights_version);
    CHECK(bits_of(long_task(), rig.run(long_task()).results) == expected);
}

TEST_CASE("The scrub restores any damaged tensor, and drops what was computed with it") {
    const auto [architecture, weights] = EACH_MODEL;
    const std::string storage = GENERATE("shared", "private");
    INFO(architecture + " " + weights + " " + storage);
    const SoundModel tiny(architecture, 1);
    Machine machine = make_machine(
        tiny.model,
        {.weights = weights, .storage = storage, .scrub_interval = std::chrono::milliseconds(1)});
    const auto expected = fresh_bits(machine);
    Rig rig(machine);
    const auto stats = [&] { return rig.pipeline().stats(); };
    rig.run(long_task());
    rig.run_until([&] { return stats().scrubs > 2; });
    CHECK(stats().restored_tensors == 0);
    CHECK(stats().kv_blocks_cached != 0);

    spdlog::set_level(spdlog::level::off);
    const auto& tensors = rig.pipeline().weights()->tensors;
    for (const auto& [buffer, tensor] : tensors)
        flip_bit(tensor.place, buffer % 2 == 0 ? tensor.place.size() * 8 - 1 : 30);
    const std::uint64_t until = stats().scrubs + 3;
    rig.run_until([&] { return stats().scrubs >= until; });
    spdlog::set_level(spdlog::level::info);
    CHECK(stats().restored_tensors == tensors.size());
    CHECK(stats().kv_blocks_cached == 0);
    CHECK(bits_of(long_task(), rig.run(long_task()).results) == expected);
}

TEST_CASE("Damage that the file cannot repair ends the pipeline") {
    const SoundModel tiny("gpt2", 1), other("gpt2", 2);
    Machine machine = make_machine(tiny.model, {.scrub_interval = std::chrono::milliseconds(1)});
    flip_bit(machine.weights->tensors.at(machine.plan.buffer_named("wpe.weight")).place, 0);
    write_file(tiny.folder.path() / "model.safetensors",
               read_file(other.folder.path() / "model.safetensors"));
    Rig rig(machine);
    CHECK_THROWS_WITH(rig.run_until([] { return false; }),
                      mentions("wpe.weight is damaged") && mentions("file has changed"));
}

}  // namespace
}  // namespace coild::tests
