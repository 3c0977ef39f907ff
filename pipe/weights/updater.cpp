#include "pipe/weights/updater.h"

#include <algorithm>
#include <optional>

#include "model/error.h"
#include "model/weights/encode.h"
#include "pipe/machine.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

/// With a side on the host, the slow part is done here, and the queue gets little or nothing to do.
void send_tensor(DeviceBytes place, std::span<const std::byte> bytes, Events& events) {
    if (place.host().empty()) return copy(place, bytes);
    copy(place.host(), bytes);
    copy(place, place.host(), &events);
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
    busy_ = true;
    const std::shared_ptr<Updater> end_turn(this, [](Updater* self) {
        self->busy_ = false;
        self->turn_ended_.notify();
    });

    const std::shared_ptr<const Weights> current = pipeline_.weights();
    UpdateResult result{.previous_version = current->version()};
    std::optional<model::Revision> revision;
    Weights next;
    run_off_thread(
        [&] {
            revision = revision_.with(path);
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
    std::vector<Recipe> recipes = make_recipes(model_.network, revision.tensors(), machine.plan);
    std::erase_if(recipes, [&](const Recipe& recipe) {
        return std::ranges::none_of(recipe.sources, [&](const std::string& name) {
            return revision.touched().contains(name);
        });
    });
    std::size_t total = 0, largest = 0;
    for (const Recipe& recipe : recipes) {
        total += machine.plan.buffers[recipe.buffer].bytes;
        largest = std::max(largest, machine.plan.buffers[recipe.buffer].bytes);
    }
    check_room(total);
    Weights fresh =
        allocate_weights(machine.device, machine.plan, recipes, machine.device.max_buffer_bytes());

    Weights next = current;
    std::vector<std::byte> scratch(largest);
    Events events;
    for (const Recipe& recipe : recipes) {
        Tensor& tensor = fresh.tensors.at(recipe.buffer);
        const std::span bytes = std::span(scratch).first(tensor.place.size());
        recipe.read(bytes);
        if (!model::all_finite(recipe.format, bytes)) {
            model::fail("The update would make {} NaN or infinite, as {}.",
                        machine.plan.buffers[recipe.buffer].name, recipe.format.name);
        }
        tensor.checksum = checksum_of(bytes);
        if (tensor.checksum == current.tensors.at(recipe.buffer).checksum) continue;
        result.changed_tensors++;
        const Tensor& original = machine.weights->tensors.at(recipe.buffer);
        next.tensors[recipe.buffer] = tensor.checksum == original.checksum ? original : tensor;
        if (tensor.checksum == original.checksum) continue;
        if (allocations_.empty() || allocations_.back().lock() != tensor.memory)
            allocations_.push_back(tensor.memory);
        send_tensor(tensor.place, bytes, events);
        result.sent_bytes += bytes.size();
    }
    if (!events.empty()) cl::Event::waitForEvents(events);
    return next;
}

void Updater::check_room(std::uint64_t bytes) {
    const Machine& machine = engine_.machine();
    std::erase_if(allocations_, [](const auto& allocation) { return allocation.expired(); });
    std::uint64_t used = 0;
    for (const Buffer& buffer : machine.plan.buffers) used += buffer.bytes;
    for (const auto& allocation : allocations_) {
        if (const auto memory = allocation.lock()) used += memory->bytes();
    }
    if (used + bytes <= machine.device.memory_bytes()) return;
    model::fail(
        "The update needs {} MiB beside the {} MiB in use, and the device has {} MiB. Wait for "
        "the requests on older versions to end, revert first, or restart on the new weights.",
        bytes >> 20, used >> 20, machine.device.memory_bytes() >> 20);
}

void Updater::wait_for_turn(const Yield& yield) {
    while (busy_) turn_ended_.wait(yield);
}

}  // namespace coild::pipe
