#include "pipe/weights/load.h"

#include <algorithm>
#include <deque>

#include <spdlog/spdlog.h>

#include "model/io/error.h"
#include "pipe/device/transfer.h"
#include "pipe/disk/mapping.h"

namespace coild::pipe {
namespace {

/// Writes a tensor's bytes in place where the host can see it, and else returns them.
std::vector<std::byte> produce(const Recipe& recipe, const std::string& name, Tensor& tensor) {
    std::vector<std::byte> own(tensor.place.host().empty() ? tensor.place.size() : 0);
    const std::span<std::byte> bytes = own.empty() ? tensor.place.host() : std::span(own);
    tensor.read(bytes);
    tensor.checksum = checksum_of(bytes);
    if (!recipe.format->panels.all_finite(bytes))
        spdlog::warn("{} has NaN or infinite values as {}; requests that meet them will fail.",
                     name, recipe.format->name);
    return own;
}

/// Told the size of each tensor that has reached the device.
using Loaded = std::function<void(std::size_t bytes)>;

Weights convert_weights(const Device& device, const Converters& converters, const Plan& plan,
                        std::span<const Recipe> recipes, std::size_t allocation_bytes,
                        const Loaded& loaded) {
    Weights weights = allocate_weights(device, plan, recipes, allocation_bytes);
    std::vector<Recipe> largest_first(recipes.begin(), recipes.end());
    std::ranges::stable_sort(largest_first, std::greater(), [&](const Recipe& recipe) {
        return plan.buffers[recipe.buffer].bytes;
    });

    std::deque<Job<std::vector<std::byte>>> loading;
    Events sent;
    auto next = largest_first.begin();
    for (const Recipe& recipe : largest_first) {
        for (; next != largest_first.end() && loading.size() < 2 * converters.threads; ++next) {
            loading.emplace_back(converters.lane, [&, job = next] {
                return produce(*job, plan.buffers[job->buffer].name,
                               weights.tensors.at(job->buffer));
            });
        }
        const DeviceBytes place = weights.tensors.at(recipe.buffer).place;
        // Only this thread sends, since Oclgrind crashes on calls from a second.
        std::vector<std::byte> own = loading.front().get();
        // Waiting for each tensor would also mean waiting for other models' cycles each time.
        if (own.empty() && device.storage() == Storage::shared)
            copy(place, place.host(), &sent);
        else
            copy(place, own.empty() ? place.host() : std::span(own));
        loading.pop_front();
        loaded(place.size());
    }
    if (!sent.empty()) cl::Event::waitForEvents(sent);
    return weights;
}

/// A range of a file that the device uses in place.
struct MappedRange {
    MappedRange(const Device& device, const StoredBuffer& first, std::size_t bytes)
        : file(first.file), mapping(*file, first.offset, bytes), memory(device, mapping.pages()) {}

    std::shared_ptr<const model::File> file;
    Mapping mapping;
    DeviceMemory memory;
};

/// `recipes` are stored in one file, in this order.
Weights map_weights(const Device& device, const Plan& plan, std::span<const Recipe> recipes,
                    std::size_t allocation_bytes) {
    constexpr std::size_t largest_page_bytes = 1 << 16;  // A range starts with a whole page.
    const auto size_of = [&](std::size_t i) { return plan.buffers[recipes[i].buffer].bytes; };
    const auto end_of = [&](std::size_t i) { return recipes[i].stored->offset + size_of(i); };
    Weights weights;
    for (std::size_t i = 0, last = 0; i < recipes.size(); last = i) {
        const std::uint64_t start = recipes[i].stored->offset;
        while (last + 1 < recipes.size() &&
               end_of(last + 1) - start + largest_page_bytes <= allocation_bytes)
            last++;
        const auto range =
            std::make_shared<MappedRange>(device, *recipes[i].stored, end_of(last) - start);
        const DeviceBytes bytes =
            DeviceBytes(range->memory) + (range->memory.bytes() - range->mapping.bytes().size());
        for (; i <= last; i++) {
            const StoredBuffer& stored = *recipes[i].stored;
            const DeviceBytes place = (bytes + (stored.offset - start)).first(size_of(i));
            weights.tensors[recipes[i].buffer] = {
                .memory = {range, &range->memory},
                .place = place,
                .checksum = stored.checksum ? *stored.checksum : checksum_of(place.host()),
                .read = recipes[i].read,
                .mapping = {range, &range->mapping}};
        }
    }
    return weights;
}

Weights copy_weights(const Device& device, const Plan& plan, std::span<const Recipe> recipes,
                     std::size_t allocation_bytes, const Loaded& loaded) {
    Weights weights = allocate_weights(device, plan, recipes, allocation_bytes);
    for (const Recipe& recipe : recipes) {
        Tensor& tensor = weights.tensors.at(recipe.buffer);
        const StoredBuffer& stored = *recipe.stored;
        const Mapping source(*stored.file, stored.offset, tensor.place.size());
        copy(tensor.place, source.bytes());
        tensor.checksum = stored.checksum ? *stored.checksum : checksum_of(source.bytes());
        if (!source.is_intact())
            model::fail("{} was changed while it was being loaded.", stored.file->path().string());
        loaded(tensor.place.size());
    }
    return weights;
}

}  // namespace

Weights allocate_weights(const Device& device, const Plan& plan, std::span<const Recipe> recipes,
                         std::size_t allocation_bytes) {
    std::vector<BufferId> buffers;
    for (const Recipe& recipe : recipes) buffers.push_back(recipe.buffer);
    const std::vector<Region> regions = allocate_regions(device, plan, buffers, allocation_bytes);
    Weights weights;
    for (std::size_t i = 0; i < regions.size(); i++)
        weights.tensors[buffers[i]] = {regions[i].memory, regions[i].place, 0, recipes[i].read};
    return weights;
}

Weights load_weights(const Device& device, const Converters& converters, const Plan& plan,
                     std::span<const Recipe> recipes, std::size_t allocation_bytes,
                     const model::Progress& progress) {
    std::vector<Recipe> stored, converted;
    for (const Recipe& recipe : recipes) (recipe.stored ? stored : converted).push_back(recipe);
    std::ranges::sort(stored, {}, [](const Recipe& recipe) { return recipe.stored->offset; });

    const bool in_place = device.storage() == Storage::shared;
    std::size_t done = 0, total = 0;
    for (const Recipe& recipe : recipes)
        total += recipe.stored && in_place ? 0 : plan.buffers[recipe.buffer].bytes;
    const Loaded loaded = [&](std::size_t bytes) {
        if (progress) progress("Loading weights", done += bytes, total);
    };
    Weights weights = in_place ? map_weights(device, plan, stored, allocation_bytes)
                               : copy_weights(device, plan, stored, allocation_bytes, loaded);
    weights.tensors.merge(
        convert_weights(device, converters, plan, converted, allocation_bytes, loaded).tensors);
    return weights;
}

}  // namespace coild::pipe
