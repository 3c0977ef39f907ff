// The passes that give each kernel its inputs in the form and the amount that it needs.
#include <algorithm>

#include "pipe/compile/passes.h"
#include "pipe/plan/adapter_table.h"

namespace coild::pipe::code {
namespace {

// Each of these domains is a prefix of the one before, so the larger set has the lower number.
static_assert(kernels::domain_rows < kernels::domain_final_rows &&
              kernels::domain_final_rows < kernels::domain_logit_rows);

/// The rows that an instruction is needed for, whether or not anything reads its result.
std::uint32_t own_rows(const Instruction& instruction) {
    if (instruction.as<StoreKv>() != nullptr || instruction.as<Convolve>() != nullptr ||
        instruction.as<DeltaRule>() != nullptr)
        return kernels::domain_rows;
    if (instruction.as<Pool>() != nullptr) return kernels::domain_final_rows;
    return kernels::domain_logit_rows;
}

}  // namespace

void insert_copies(Code& code) {
    for (Instruction& user : code) {
        if (user.as<Rotate>() != nullptr && !is_dead_from(user.inputs[0], user.order, user))
            code.interpose(Elementwise{}, user, 0);
        for (std::size_t i = 0; i < user.inputs.size() && !user.takes_slices(); i++)
            if (!is_whole(user.inputs[i])) code.interpose(Elementwise{}, user, i);
    }
}

void insert_adapters(Code& code, const Layout& layout) {
    if (layout.adapters.empty()) return;
    for (Instruction& user : code) {
        const auto* product = user.as<Product>();
        if (product == nullptr) continue;
        const std::uint32_t ranks = AdapterTable(product->matrix, layout).max_ranks;
        if (ranks == 0) continue;
        if (const std::optional<View> sums = user.overwritten()) code.set_input(user, 2, *sums);
        code.set_input(user, 1, user.inputs[0]);
        Instruction& shrink = code.interpose(Shrink{}, user, 1);
        shrink.width = ranks;
        code.set_input(user, 1, shrink.result());
    }
}

// No instruction gets more rows than the one before it. The audit relies on this: a row's checksums
// are always the first so many of the probes.
void drop_unneeded_rows(Code& code) {
    std::uint32_t rows = kernels::domain_logit_rows;
    for (auto instruction = code.rbegin(); instruction != code.rend(); ++instruction)
        instruction->rows = rows = std::min(rows, own_rows(*instruction));
}

void quantize_inputs(Code& code) {
    for (Instruction& user : code) {
        const auto* product = user.as<Product>();
        if (product == nullptr || !product->format->is_quantized()) continue;
        const Quantize wanted{product->format->coding()->is_superblock(),
                              static_cast<std::uint32_t>(model::padded(user.inputs[0].width) /
                                                         model::padded(product->matrix.inputs()))};
        const std::vector<Instruction*>& siblings = user.inputs[0].source->users;
        const auto made = std::ranges::find_if(siblings, [&](const Instruction* sibling) {
            return sibling->as<Quantize>() != nullptr && *sibling->as<Quantize>() == wanted;
        });
        if (made == siblings.end()) {
            code.interpose(wanted, user, 0);
            continue;
        }
        code.set_input(user, 0, (*made)->result());
    }
}

}  // namespace coild::pipe::code
