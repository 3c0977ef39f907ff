#include "pipe/engine/updater.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "model/io/error.h"
#include "model/weights/encode.h"
#include "pipe/engine/upload.h"
#include "pipe/machine/machine.h"
#include "pipe/pack/updated.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {
namespace {

/// Keeps other updates waiting for as long as it lives.
class Turn {
public:
    Turn(bool& busy, Signal& ended) : busy_(busy), ended_(ended) { busy_ = true; }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {  // NOLINT(bugprone-exception-escape): cancelling a timer does not fail.
        busy_ = false;
        ended_.notify();
    }

private:
    bool& busy_;
    Signal& ended_;
};

/// Moves the tensors out of any allocation that is now a quarter empty, so that it can go.
void compact(const Weights& original, const Weights& weights, Upload& upload) {
    std::map<const DeviceMemory*, std::size_t> live_bytes;
    for (const auto& [buffer, tensor] : weights.tensors)
        live_bytes[tensor.memory.get()] += tensor.place.size();
    std::vector<BufferId> stragglers;
    for (const auto& [buffer, tensor] : weights.tensors) {
        if (tensor.memory != original.tensors.at(buffer).memory &&
            4 * live_bytes[tensor.memory.get()] < 3 * tensor.memory->bytes())
            stragglers.push_back(buffer);
    }
    for (const BufferId buffer : stragglers) {
        const DeviceBytes place = weights.tensors.at(buffer).place;
        std::vector<std::byte> bytes(place.size());
        copy(std::span(bytes), place);
        upload.add(buffer, std::move(bytes));
    }
    upload.finish();
}

}  // namespace

Updater::Updater(const model::Model& model, Engine& engine, Pipeline& pipeline,
                 const Executor& executor)
    : model_(model),
      engine_(engine),
      pipeline_(pipeline),
      revision_(model),
      turn_ended_(executor) {}

UpdateResult Updater::update(const std::filesystem::path& path, const Yield& yield) {
    wait_for_turn(yield);
    const Turn turn(busy_, turn_ended_);

    const std::shared_ptr<const Weights> current = pipeline_.weights();
    UpdateResult result{.previous_version = current->version()};
    std::optional<model::Revision> revision;
    Weights next;
    run_off_thread(
        [&] {
            // On a CPU, each slice of time that this thread gets holds up a whole cycle.
            std::ignore = nice(7);
            revision = revise(revision_, path);
            try {
                next = prepare(*current, *revision, result);
            } catch (const cl::Error& error) {
                model::fail("The device did not take the update: {}.", describe(error));
            }
        },
        yield);
    revision_ = std::move(*revision);
    result.weights_version = next.version();
    pipeline_.set_weights(std::make_shared<const Weights>(std::move(next)));
    return result;
}

UpdateResult Updater::revert(const Yield& yield) {
    wait_for_turn(yield);
    const std::shared_ptr<const Weights> current = pipeline_.weights();
    const std::shared_ptr<const Weights> original = engine_.machine().weights;
    UpdateResult result{current->version(), original->version()};
    for (const auto& [buffer, tensor] : original->tensors)
        result.changed_tensors += current->tensors.at(buffer).checksum != tensor.checksum ? 1 : 0;
    revision_ = model::Revision(model_);
    pipeline_.set_weights(original);
    return result;
}

Weights Updater::prepare(const Weights& current, const model::Revision& revision,
                         UpdateResult& result) {
    const Machine& machine = engine_.machine();
    Weights next = current;
    Upload upload(machine, next, allocations_);
    for (const Recipe& recipe : make_recipes(model_.network, revision.tensors(), machine.plan)) {
        const Tensor& original = machine.weights->tensors.at(recipe.buffer);
        Tensor& tensor = next.tensors.at(recipe.buffer);
        if (tensor.memory != original.memory) tensor.read = recipe.read;  // Lets older files go.
        const auto touched = [&](const std::string& name) {
            return revision.touched().contains(name);
        };
        if (std::ranges::none_of(recipe.sources, touched)) continue;

        std::vector<std::byte> bytes(tensor.place.size());
        recipe.read(bytes);
        if (!model::all_finite(recipe.format, bytes)) {
            model::fail("The update would make {} NaN or infinite, as {}.",
                        machine.plan.buffers[recipe.buffer].name, recipe.format.name);
        }
        const Checksum checksum = checksum_of(bytes);
        if (checksum == tensor.checksum) continue;
        result.changed_tensors++;
        tensor = original;
        if (checksum == original.checksum) continue;
        tensor.checksum = checksum;
        tensor.read = recipe.read;
        result.sent_bytes += bytes.size();
        upload.add(recipe.buffer, std::move(bytes));
    }
    upload.finish();
    compact(*machine.weights, next, upload);
    malloc_trim(0);  // Else the C library keeps a load's worth for this thread's successors.
    return next;
}

void Updater::wait_for_turn(const Yield& yield) {
    while (busy_) turn_ended_.wait(yield);
}

}  // namespace coild::pipe
