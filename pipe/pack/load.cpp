#include "pipe/pack/load.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "model/io/error.h"
#include "model/weights/balance.h"
#include "model/weights/encode.h"
#include "pipe/device/transfer.h"
#include "pipe/disk/mapping.h"
#include "pipe/pack/updated.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

/// A buffer that the pack holds as it is.
struct ReadyBuffer {
    const Section* section;
    std::optional<Checksum> checksum;
};

bool is_updated(const model::Model& model, const Recipe& recipe) {
    const UpdatedTensors* updated = UpdatedTensors::of(model);
    const auto touched = [&](const std::string& name) { return updated->touched(name); };
    return updated != nullptr && std::ranges::any_of(recipe.sources, touched);
}

std::map<BufferId, ReadyBuffer> find_ready_buffers(const Pack& pack, const model::Model& model,
                                                   const Plan& plan,
                                                   std::span<const Recipe> recipes) {
    const auto digests = recipe_digests(plan, head_factors(model, plan));
    std::map<BufferId, ReadyBuffer> ready;
    for (const Recipe& recipe : recipes) {
        if (is_updated(model, recipe)) continue;
        const BufferId buffer = recipe.buffer;
        const auto found = pack.plan().buffers.find(digests.at(buffer));
        if (found == pack.plan().buffers.end() || !pack.container().contains(found->second.section))
            continue;
        const Section& section = pack.container().section(found->second.section);
        if (section.bytes == plan.buffers[buffer].bytes)
            ready.emplace(buffer, ReadyBuffer{&section, found->second.checksum});
    }
    return ready;
}

/// Whether the matrix can be made of the pack's integers and scales.
bool has_same_quantization(const Pack& pack, const MatrixSource& source,
                           std::span<const float> factors) {
    const bool balanced = source.balance != Balance::none;
    if (balanced && !std::ranges::equal(factors, pack.head_factors())) return false;
    return std::ranges::all_of(source.matrix.parts, [&](const model::Linear& part) {
        const PackedTensor& tensor = pack.tensor(part.weights);
        return tensor.panels && tensor.panels->quantized &&
               tensor.panels->name == source.format.name && tensor.balanced == balanced &&
               tensor.inputs_first == part.inputs_first;
    });
}

/// Moves each run of integers, with its scale, from where the pack has it to where the plan wants
/// it.
void repack_quantized(const Pack& pack, const MatrixSource& source, std::span<std::byte> out) {
    const model::Matrix& matrix = source.matrix;
    const std::size_t blocks = model::padded(matrix.inputs()) / model::block_inputs;
    const std::size_t block_bytes = model::block_bytes(source.format);
    std::vector<TensorReader::Range> outputs(matrix.parts.size());
    for (std::size_t panel_end = model::panel_columns; !out.empty();
         panel_end += model::panel_columns) {
        std::vector<model::Block> weights(blocks);
        std::vector<model::Columns> scales(blocks);
        for (std::size_t part = 0; part < matrix.parts.size(); part++) {
            TensorReader::Range& range = outputs[part];
            range.begin = range.end;
            while (range.end < matrix.parts[part].outputs &&
                   matrix.column_of(part, range.end) < panel_end)
                range.end++;
            const auto place = [&](const WeightRun& run) {
                const std::size_t block = run.first_input / model::block_inputs;
                const std::size_t column =
                    matrix.column_of(part, run.output) % model::panel_columns;
                scales[block][column] = run.scale;
                for (std::size_t k = 0; k < WeightRun::length; k++)
                    weights[block][k][column] = run.weights[k];
            };
            pack.reader(pack.tensor(matrix.parts[part].weights))
                .for_each_run(range, {0, matrix.inputs()}, place);
        }
        for (std::size_t block = 0; block < blocks; block++, out = out.subspan(block_bytes))
            model::encode_block(weights[block], source.format, out.first(block_bytes),
                                &scales[block]);
    }
}

/// A range of the file that the device uses in place.
struct MappedRange {
    MappedRange(const Device& device, const model::File& file, std::uint64_t offset,
                std::size_t bytes)
        : mapping(file, offset, bytes), memory(device, mapping.pages()) {}

    Mapping mapping;
    DeviceMemory memory;
};

/// `recipes` are those of ready buffers, in the order of their sections.
Weights map_ready_buffers(const Device& device, const model::File& file,
                          std::span<const Recipe> recipes,
                          const std::map<BufferId, ReadyBuffer>& ready,
                          std::size_t allocation_bytes) {
    constexpr std::size_t largest_page_bytes = 1 << 16;  // A range starts with a whole page.
    const auto section = [&](std::size_t i) { return ready.at(recipes[i].buffer).section; };
    const auto end_of = [&](std::size_t i) { return section(i)->offset + section(i)->bytes; };
    Weights weights;
    for (std::size_t i = 0, last = 0; i < recipes.size(); last = i) {
        const std::uint64_t start = section(i)->offset;
        while (last + 1 < recipes.size() &&
               end_of(last + 1) - start + largest_page_bytes <= allocation_bytes)
            last++;
        const auto range = std::make_shared<MappedRange>(device, file, start, end_of(last) - start);
        const DeviceBytes bytes =
            DeviceBytes(range->memory) + (range->memory.bytes() - range->mapping.bytes().size());
        for (; i <= last; i++) {
            weights.tensors[recipes[i].buffer] = {
                {range, &range->memory},
                (bytes + (section(i)->offset - start)).first(section(i)->bytes),
                0,
                recipes[i].read};
        }
    }
    return weights;
}

}  // namespace

std::vector<float> head_factors(const model::Model& model, const Plan& plan) {
    const bool balanced = std::ranges::any_of(
        plan.matrices, [](const MatrixSource& source) { return source.balance != Balance::none; });
    return balanced ? model::head_balance(model.network, model.checkpoint) : std::vector<float>();
}

std::vector<Recipe> recipes_for(const model::Model& model, const Plan& plan) {
    std::vector<Recipe> recipes = make_recipes(model.network, model.checkpoint, plan);
    for (Recipe& recipe : recipes) {
        if (!is_updated(model, recipe)) continue;
        recipe.read = [read = recipe.read, format = recipe.format,
                       name = plan.buffers[recipe.buffer].name](std::span<std::byte> out) {
            read(out);
            if (!model::all_finite(format, out))
                model::fail("The updates would make {} NaN or infinite, as {}.", name, format.name);
        };
    }
    const std::shared_ptr<const Pack> pack = Pack::of(model);
    if (!pack) return recipes;

    const auto recipe_of = [&](BufferId buffer) -> Recipe& {
        return *std::ranges::lower_bound(recipes, buffer, {}, &Recipe::buffer);
    };
    const std::vector<float> factors = head_factors(model, plan);
    for (const MatrixSource& source : plan.matrices) {
        Recipe& recipe = recipe_of(source.buffer);
        if (is_updated(model, recipe) || !has_same_quantization(*pack, source, factors)) continue;
        recipe.read = [pack, source](std::span<std::byte> out) {
            repack_quantized(*pack, source, out);
        };
    }
    for (const auto& [buffer, ready] : find_ready_buffers(*pack, model, plan, recipes)) {
        recipe_of(buffer).read = [pack, section = ready.section](std::span<std::byte> out) {
            pack->container().read_from_disk(*section, out);
        };
    }
    return recipes;
}

Weights load_pack_weights(const std::shared_ptr<const Pack>& pack, const model::Model& model,
                          const Device& device, WorkerPool& workers, const Plan& plan,
                          std::size_t allocation_bytes, const model::Progress& progress) {
    const model::File& file = pack->container().file();
    std::vector<Recipe> recipes = recipes_for(model, plan);
    const std::map<BufferId, ReadyBuffer> ready = find_ready_buffers(*pack, model, plan, recipes);
    std::vector<Recipe> kept, repacked;
    for (Recipe& recipe : recipes)
        (ready.contains(recipe.buffer) ? kept : repacked).push_back(std::move(recipe));
    std::ranges::sort(
        kept, {}, [&](const Recipe& recipe) { return ready.at(recipe.buffer).section->offset; });

    const bool in_place = device.storage() == Storage::shared;
    Weights weights = in_place ? map_ready_buffers(device, file, kept, ready, allocation_bytes)
                               : allocate_weights(device, plan, kept, allocation_bytes);
    std::size_t done = 0;
    for (auto& [buffer, tensor] : weights.tensors) {
        const auto& [section, checksum] = ready.at(buffer);
        std::optional<Mapping> source;
        if (!in_place)
            copy(tensor.place, source.emplace(file, section->offset, section->bytes).bytes());
        tensor.checksum =
            checksum ? *checksum : checksum_of(source ? source->bytes() : tensor.place.host());
        done += section->bytes;
        if (progress && !in_place) progress("Loading weights", done, plan.bytes(Role::weights));
    }
    if (repacked.empty()) return weights;

    spdlog::info("Repacking {} of the {} tensors, which {} does not hold as they are needed.",
                 repacked.size(), repacked.size() + kept.size(), pack->name());
    weights.tensors.merge(
        load_weights(device, workers, plan, repacked, allocation_bytes, progress).tensors);
    return weights;
}

}  // namespace coild::pipe
