// The passes that merge instructions. Each looks for one pattern, and leaves all else alone: what
// is not merged still runs, as a step of its own.
#include <algorithm>

#include "pipe/compile/passes.h"

namespace coild::pipe::code {
namespace {

bool is_elementwise(const Instruction* instruction, std::uint32_t mode) {
    const auto* each = instruction != nullptr ? instruction->as<Elementwise>() : nullptr;
    return each != nullptr && each->mode == mode && !instruction->inputs.empty();
}

/// Whether it only multiplies by a matrix that others can be laid beside.
bool is_joinable(const Instruction* instruction) {
    const auto* product = instruction != nullptr ? instruction->as<Product>() : nullptr;
    if (product == nullptr || instruction->inputs.size() != 1) return false;
    return product->epilogue.mode == kernels::output_store && product->epilogue.scale == 1 &&
           !product->matrix.parts.front().inputs_first && !product->is_output_head;
}

bool can_join(const Instruction* a, const Instruction* b) {
    return is_joinable(a) && is_joinable(b) && a->inputs == b->inputs &&
           a->as<Product>()->format == b->as<Product>()->format;
}

bool only_sliced(const Instruction& instruction) {
    return std::ranges::all_of(instruction.users, &Instruction::takes_slices);
}

/// The instruction that makes `view`, if more can be done at its end.
Instruction* open_ended_source(View view) {
    Instruction* source = exclusive_source(view);
    const Epilogue* epilogue = source != nullptr ? source->epilogue() : nullptr;
    return epilogue != nullptr && epilogue->mode == kernels::output_store ? source : nullptr;
}

bool fold_scale(Instruction& scaling) {
    const float factor = scaling.as<Elementwise>()->scale;
    if (Instruction* source = open_ended_source(scaling.inputs[0])) {
        source->epilogue()->scale *= factor;
        return true;
    }
    Instruction* source = exclusive_source(scaling.inputs[0]);
    auto* embed = source != nullptr ? source->as<Embed>() : nullptr;
    if (embed == nullptr || !embed->tensors.positions.empty()) return false;
    embed->scale *= factor;
    return true;
}

bool fold_function(Instruction& each, std::uint32_t mode, float limit = 0) {
    Instruction* source = open_ended_source(each.inputs[0]);
    if (source == nullptr || source->as<Product>() == nullptr) return false;
    source->epilogue()->mode = mode;
    source->epilogue()->limit = limit;
    return true;
}

/// Has the maker of one term add to the other in place, if nobody reads that one afterwards.
bool fold_sum(Code& code, Instruction& sum, std::size_t term) {
    Instruction* source = open_ended_source(sum.inputs[term]);
    const View other = sum.inputs[1 - term];
    if (source == nullptr || !is_whole(other) || other.source->order >= source->order ||
        !is_dead_from(other, source->order, sum))
        return false;
    source->epilogue()->mode = kernels::output_add;
    code.set_input(*source, source->inputs.size(), other);
    return true;
}

bool are_alike(const model::op::Norm& a, const model::op::Norm& b) {
    return a.epsilon == b.epsilon && a.gain_offset == b.gain_offset;
}

/// Whether the views are the two halves of a product that nobody else reads.
bool are_halves(View gate, View up) {
    const Instruction* both = gate.source;
    if (!is_joinable(both) || both->users.size() != 2) return false;
    return gate.first == 0 && 2 * gate.width == both->width &&
           up == View{gate.source, gate.width, gate.width};
}

/// Makes one product of the gate and what it gates, and returns that, or else null.
Instruction* interleave(Code& code, View gate, View up) {
    if (are_halves(gate, up)) {
        gate.source->width = gate.width;
    } else if (can_join(exclusive_source(gate), exclusive_source(up))) {
        gate.source->as<Product>()->matrix.parts.push_back(
            up.source->as<Product>()->matrix.parts.front());
        code.drop(*up.source);
    } else {
        return nullptr;
    }
    gate.source->as<Product>()->matrix.interleaved = true;
    return gate.source;
}

}  // namespace

void fuse_gates(Code& code) {
    for (Instruction& gating : code) {
        for (const std::size_t side : {0, 1}) {
            if (!is_elementwise(&gating, kernels::each_multiply)) break;
            Instruction* activation = exclusive_source(gating.inputs[side]);
            const bool gelu = is_elementwise(activation, kernels::each_gelu);
            if (!gelu && !is_elementwise(activation, kernels::each_silu)) continue;
            Instruction* both = interleave(code, activation->inputs[0], gating.inputs[1 - side]);
            if (both == nullptr) continue;

            both->epilogue()->mode = gelu ? kernels::output_gelu_gated : kernels::output_gated;
            code.replace(gating, both->result());
            code.drop(*activation);
        }
    }
    code.sweep();
}

void fold_epilogues(Code& code) {
    for (Instruction& each : code) {
        if ((is_elementwise(&each, kernels::each_scale) && fold_scale(each)) ||
            (is_elementwise(&each, kernels::each_gelu) &&
             fold_function(each, kernels::output_gelu)) ||
            (is_elementwise(&each, kernels::each_gelu_erf) &&
             fold_function(each, kernels::output_gelu_erf)) ||
            (is_elementwise(&each, kernels::each_soft_cap) &&
             fold_function(each, kernels::output_capped, each.as<Elementwise>()->scale)))
            code.replace(each, each.inputs[0]);
        for (const std::size_t term : {1, 0}) {
            if (is_elementwise(&each, kernels::each_add) && fold_sum(code, each, term))
                code.replace(each, each.inputs[term]);
        }
    }
    code.sweep();
}

void fold_head_norms(Code& code) {
    for (Instruction& rotation : code) {
        auto* rotate = rotation.as<Rotate>();
        Instruction* source = rotate != nullptr ? exclusive_source(rotation.inputs[0]) : nullptr;
        const auto* norm = source != nullptr ? source->as<Norm>() : nullptr;
        if (norm == nullptr || norm->tensors.centred || norm->tensors.size != rotate->head_width)
            continue;
        rotate->norms = {norm->tensors};
        code.replace(*source, source->inputs[0]);
    }
    code.sweep();
}

void join_products(Code& code) {
    for (Instruction& first : code) {
        if (!is_joinable(&first) || !only_sliced(first)) continue;
        std::vector<Instruction*> siblings = first.inputs[0].source->users;
        std::ranges::sort(siblings, {}, &Instruction::order);
        for (Instruction* other : siblings) {
            if (other->order <= first.order || !can_join(&first, other) || !only_sliced(*other))
                continue;
            first.as<Product>()->matrix.parts.push_back(other->as<Product>()->matrix.parts.front());
            const View columns{&first, first.width, other->width};
            first.width += other->width;
            code.replace(*other, columns);
        }
    }
    code.sweep();
}

void join_rotations(Code& code) {
    for (Instruction& queries : code) {
        auto* first = queries.as<Rotate>();
        if (first == nullptr || queries.inputs.empty()) continue;
        const View rows = queries.inputs[0];
        const auto follows = [&](const Instruction* keys) {
            const auto* second = keys->as<Rotate>();
            return second != nullptr && keys->order > queries.order && second->query_heads == 0 &&
                   keys->inputs[0].first == rows.first + rows.width &&
                   keys->inputs[1] == queries.inputs[1] &&
                   std::ranges::equal(first->norms, second->norms, are_alike);
        };
        const auto found = std::ranges::find_if(rows.source->users, follows);
        if (found == rows.source->users.end()) continue;

        Instruction& keys = **found;
        for (const model::op::Norm& norm : keys.as<Rotate>()->norms) first->norms.push_back(norm);
        first->query_heads = rows.width / first->head_width;
        queries.width += keys.width;
        code.replace(keys, {&queries, rows.width, keys.width});
        code.set_input(queries, 0, {rows.source, rows.first, queries.width});
    }
    code.sweep();
}

}  // namespace coild::pipe::code
