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
            const auto read = [&](const model::op::Linear& part, std::uint64_t first,
                                  std::size_t count) {
                return pack->reader(pack->tensor(part.weights)).read_quants(first, count);
            };
            model::repack_matrix(read, matrix.matrix, *matrix.format, out);
        };
    }
    if (ready == digests.size()) return;
    spdlog::info("Repacking {} of the {} tensors, which {} does not hold as they are needed.",
                 digests.size() - ready, digests.size(), pack->name());
}

}  // namespace coild::pipe
