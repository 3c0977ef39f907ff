#include "pipe/engine/updater.h"

#include <malloc.h>

#include <algorithm>
#include <map>

#include "model/io/error.h"
#include "model/quant/panel_blocks.h"
#include "pipe/engine/upload.h"
#include "pipe/machine/machine.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {
namespace {

/// An allocation from an earlier update lives as long as any of its tensors is in use. This moves
/// the tensors out of each one that is more than a quarter unused, so that it can be freed.
void compact(const Weights& original, const Weights& weights, Upload& upload) {
    std::map<const DeviceMemory*, std::size_t> live_bytes;
    for (const auto& [buffer, tensor] : weights.tensors)
        live_bytes[tensor.memory.get()] += tensor.place.size();
    std::vector<BufferId> to_move;
    for (const auto& [buffer, tensor] : weights.tensors) {
        if (tensor.memory != original.tensors.at(buffer).memory &&
            4 * live_bytes[tensor.memory.get()] < 3 * tensor.memory->bytes())
            to_move.push_back(buffer);
    }
    for (const BufferId buffer : to_move) {
        const DeviceBytes place = weights.tensors.at(buffer).place;
        std::vector<std::byte> bytes(place.size());
        copy(std::span(bytes), place);
        upload.add(buffer, std::move(bytes));
    }
    upload.finish();
}

}  // namespace

Updater::Updater(const model::Model& model, const Machine& machine, Pipeline& pipeline)
    : model_(model),
      machine_(machine),
      pipeline_(pipeline),
      tensors_(model),
      latest_(machine.weights) {}

UpdateResult Updater::update(const std::filesystem::path& path, const Yield& yield) {
    const auto apply = [&](UpdateResult& result) {
        model::TensorSet tensors = with_update(tensors_, path);
        try {
            latest_ = std::make_shared<const Weights>(prepare(tensors, result));
        } catch (const cl::Error& error) {
            model::fail("The device did not take the update: {}.", describe(error));
        }
        tensors_ = std::move(tensors);
    };
    return switch_after(apply, yield);
}

UpdateResult Updater::revert(const Yield& yield) {
    const auto go_back = [&](UpdateResult& result) {
        for (const auto& [buffer, tensor] : machine_.weights->tensors)
            result.changed_tensors +=
                !tensor.is_copy && latest_->tensors.at(buffer).checksum != tensor.checksum ? 1 : 0;
        tensors_ = model::TensorSet(model_);
        latest_ = machine_.weights;
    };
    return switch_after(go_back, yield);
}

UpdateResult Updater::switch_after(const std::function<void(UpdateResult&)>& change,
                                   const Yield& yield) {
    UpdateResult result;
    std::shared_ptr<const Weights> next;
    const auto job = [&] {
        result.previous_version = latest_->version();
        change(result);
        next = latest_;
    };
    WorkerPool::run(machine_.workers.background(), job, yield);
    result.weights_version = next->version();
    pipeline_.set_weights(std::move(next));
    return result;
}

Weights Updater::prepare(const model::TensorSet& tensors, UpdateResult& result) {
    Weights next = *latest_;
    Upload upload(machine_, next);
    for (const Recipe& recipe : make_recipes(tensors.tensors(), machine_.plan)) {
        const Tensor& original = machine_.weights->tensors.at(recipe.buffer);
        Tensor& tensor = next.tensors.at(recipe.buffer);
        // A tensor that was updated before is now read through the new recipe, so that the files
        // of older updates can be closed.
        if (tensor.memory != original.memory) tensor.read = recipe.read;
        const auto touched = [&](const std::string& name) {
            return tensors.touched().contains(name);
        };
        if (std::ranges::none_of(recipe.sources, touched)) continue;

        std::vector<std::byte> bytes(tensor.place.size());
        recipe.read(bytes);
        if (!recipe.format->panels.all_finite(bytes)) {
            model::fail("The update would make {} NaN or infinite, as {}.",
                        machine_.plan.buffers[recipe.buffer].name, recipe.format->name);
        }
        const Checksum checksum = checksum_of(bytes);
        if (checksum == tensor.checksum) continue;
        result.changed_tensors += tensor.is_copy ? 0 : 1;
        tensor = original;
        if (checksum == original.checksum) continue;
        tensor.checksum = checksum;
        tensor.read = recipe.read;
        result.sent_bytes += bytes.size();
        upload.add(recipe.buffer, std::move(bytes));
    }
    upload.finish();
    compact(*machine_.weights, next, upload);
    malloc_trim(0);  // Otherwise the C library keeps the memory of the upload's groups.
    return next;
}

}  // namespace coild::pipe
