#include "pipe/weights/load.h"

#include <algorithm>
#include <deque>

#include <spdlog/spdlog.h>

#include "model/weights/encode.h"
#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

/// Writes a tensor's bytes in place where the host can see it, and else returns them.
std::vector<std::byte> produce(const Recipe& recipe, const std::string& name, Tensor& tensor) {
    std::vector<std::byte> own(tensor.place.host().empty() ? tensor.place.size() : 0);
    const std::span<std::byte> bytes = own.empty() ? tensor.place.host() : std::span(own);
    tensor.read(bytes);
    tensor.checksum = checksum_of(bytes);
    if (!model::all_finite(recipe.format, bytes))
        spdlog::warn("{} has NaN or infinite values as {}; requests that meet them will fail.",
                     name, recipe.format.name);
    return own;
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

Weights load_weights(const Device& device, WorkerPool& workers, const Plan& plan,
                     std::span<const Recipe> recipes, std::size_t allocation_bytes,
                     const model::Progress& progress) {
    Weights weights = allocate_weights(device, plan, recipes, allocation_bytes);
    std::vector<Recipe> largest_first(recipes.begin(), recipes.end());
    std::ranges::stable_sort(largest_first, std::greater(), [&](const Recipe& recipe) {
        return plan.buffers[recipe.buffer].bytes;
    });

    std::deque<Job<std::vector<std::byte>>> loading;
    auto next = largest_first.begin();
    std::size_t done = 0;
    for (const Recipe& recipe : largest_first) {
        for (; next != largest_first.end() && loading.size() < 2 * workers.threads(); ++next) {
            loading.emplace_back(workers.lane(), [&, job = next] {
                return produce(*job, plan.buffers[job->buffer].name,
                               weights.tensors.at(job->buffer));
            });
        }
        const DeviceBytes place = weights.tensors.at(recipe.buffer).place;
        // Only this thread sends, since Oclgrind crashes on calls from a second.
        std::vector<std::byte> own = loading.front().get();
        copy(place, own.empty() ? place.host() : std::span(own));
        loading.pop_front();
        done += place.size();
        if (progress) progress("Loading weights", done, plan.bytes(Role::weights));
    }
    return weights;
}

}  // namespace coild::pipe
