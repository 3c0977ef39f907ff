#include "pipe/pack/reuse.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace coild::pipe {
namespace {

/// Whether the matrix can be made of the pack's integers and scales.
bool has_same_quantization(const Pack& pack, const MatrixSource& source,
                           std::span<const float> factors) {
    const bool balanced = source.balance != Balance::none;
    if (!source.format->is_quantized() ||
        (balanced && !std::ranges::equal(factors, pack.head_factors())))
        return false;
    return std::ranges::all_of(source.matrix.parts, [&](const model::op::Linear& part) {
        const PackedTensor& tensor = pack.tensor(part.weights);
        return tensor.panels == source.format && tensor.balanced == balanced &&
               tensor.inputs_first == part.inputs_first;
    });
}

/// Moves each run of integers, with its scale, from where the pack has it to where the plan wants
/// it.
void repack_quantized(const Pack& pack, const MatrixSource& source, std::span<std::byte> out) {
    const model::Matrix& matrix = source.matrix;
    const model::PanelCodec& codec = *source.format->panels;
    const std::size_t blocks = model::padded(matrix.inputs()) / model::block_inputs;
    for (std::size_t panel = 0; panel < matrix.panels(); panel++) {
        std::vector<model::Block> weights(blocks);
        std::vector<model::Columns> scales(blocks);
        for (const model::Matrix::Strand& strand : matrix.strands_in(panel)) {
            const auto place = [&](const WeightRun& run) {
                const std::size_t block = run.first_input / model::block_inputs;
                const std::size_t column =
                    strand.first_column + (run.output - strand.first_output) * strand.step;
                scales[block][column] = run.values.scale;
                for (std::size_t k = 0; k < model::block_inputs; k++)
                    weights[block][k][column] = run.values.weights[k];
            };
            pack.reader(pack.tensor(strand.part->weights))
                .for_each_run({strand.first_output, strand.first_output + strand.outputs},
                              {0, matrix.inputs()}, place);
        }
        for (std::size_t block = 0; block < blocks; block++) {
            codec.encode(weights[block], &scales[block],
                         &out[(panel * blocks + block) * codec.block_bytes()]);
        }
    }
}

/// Null unless the pack has a section that was made by the recipe with this digest.
const PackedBuffer* find_packed_buffer(const Pack& pack, const std::string& digest,
                                       std::size_t bytes) {
    const auto found = pack.plan().buffers.find(digest);
    if (found == pack.plan().buffers.end()) return nullptr;
    const std::string& name = found->second.section;
    const bool fits =
        pack.container().contains(name) && pack.container().section(name).bytes == bytes;
    return fits ? &found->second : nullptr;
}

}  // namespace

void reuse_packed_buffers(const std::shared_ptr<const Pack>& pack, const Plan& plan,
                          const std::vector<float>& balance_factors, std::span<Recipe*> recipes) {
    const std::map<BufferId, std::string> digests = recipe_digests(plan, balance_factors);
    std::size_t ready = 0;
    for (Recipe* recipe : recipes) {
        if (const PackedBuffer* packed = find_packed_buffer(*pack, digests.at(recipe->buffer),
                                                            plan.buffers[recipe->buffer].bytes)) {
            const Section* section = &pack->container().section(packed->section);
            recipe->stored = {{pack, &pack->container().file()}, section->offset, packed->checksum};
            recipe->read = [pack, section](std::span<std::byte> out) {
                pack->container().read_from_disk(*section, out);
            };
            ready++;
            continue;
        }
        const auto source = std::ranges::find(plan.matrices, recipe->buffer, &MatrixSource::buffer);
        if (source == plan.matrices.end() ||
            !has_same_quantization(*pack, *source, balance_factors))
            continue;
        recipe->read = [pack, matrix = *source](std::span<std::byte> out) {
            repack_quantized(*pack, matrix, out);
        };
    }
    if (ready == digests.size()) return;
    spdlog::info("Repacking {} of the {} tensors, which {} does not hold as they are needed.",
                 digests.size() - ready, digests.size(), pack->name());
}

}  // namespace coild::pipe
