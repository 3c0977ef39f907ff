// An architecture does not name its operations, so an instruction's part in the model is read off
// its neighbours. Users choose what to audit by these names, so they must stay as they are.
#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "pipe/compile/passes.h"

namespace coild::pipe::code {
namespace {

bool is_gating(const Instruction& instruction) {
    const auto* each = instruction.as<Elementwise>();
    return each != nullptr &&
           (each->mode == kernels::each_multiply || each->mode == kernels::each_alternate_runs);
}

/// Whether it is attention, or what stands in for that in a hybrid, perhaps with a norm or a gate.
bool mixes_positions(const Instruction& instruction) {
    const auto* norm = instruction.as<Norm>();
    if (is_gating(instruction) || (norm != nullptr && norm->tensors.size != instruction.width))
        return std::ranges::any_of(
            instruction.inputs, [](const View& input) { return mixes_positions(*input.source); });
    return instruction.as<Attention>() != nullptr || instruction.as<Convolve>() != nullptr ||
           instruction.as<DeltaRule>() != nullptr;
}

/// Whether the result goes, perhaps by way of other steps without a matrix, to one of this kind.
template <typename Kind>
bool leads_to(const Instruction& instruction) {
    return std::ranges::any_of(instruction.users, [](const Instruction* user) {
        const auto* norm = user->as<Norm>();
        const bool passes_on = (norm != nullptr && norm->tensors.gain.empty()) ||
                               user->as<Rotate>() != nullptr || user->as<StoreKv>() != nullptr ||
                               is_gating(*user);
        return user->as<Kind>() != nullptr || (passes_on && leads_to<Kind>(*user));
    });
}

const Instruction& unquantized_input(const Instruction& instruction) {
    const Instruction& source = *instruction.inputs.front().source;
    return source.as<Quantize>() != nullptr ? *source.inputs.front().source : source;
}

std::string product_role(const Instruction& instruction) {
    const Instruction& input = unquantized_input(instruction);
    if (instruction.as<Product>()->is_output_head) return "logit";
    if (leads_to<Attention>(instruction)) return "qkv";
    if (leads_to<Convolve>(instruction) || leads_to<DeltaRule>(instruction)) return "qkv";
    if (leads_to<Route>(instruction)) return "router";
    if (mixes_positions(input)) return "attention_out";
    const std::string role = input.as<Norm>() != nullptr ? "up" : "down";
    return instruction.as<Product>()->matrix.parts.front().experts != 0 ? "experts_" + role : role;
}

std::string role_of(const Instruction& instruction) {
    if (instruction.as<Product>() != nullptr) return product_role(instruction);
    if (instruction.as<Quantize>() != nullptr) return role_of(*instruction.users[0]) + "_quantize";
    if (instruction.as<Shrink>() != nullptr) return role_of(*instruction.users[0]) + "_adapter";
    const auto* norm = instruction.as<Norm>();
    if (norm != nullptr && norm->tensors.size != instruction.width) return "head_norm";
    if (norm != nullptr && instruction.layer) {
        const Instruction& input = *instruction.inputs.front().source;
        if (input.as<Product>() != nullptr && !input.overwritten())
            return product_role(input) + "_norm";
        const auto attends = [](const Instruction* user) {
            return role_of(*user).starts_with("qkv");
        };
        return std::ranges::any_of(instruction.users, attends) ? "attention_norm"
                                                               : "feed_forward_norm";
    }
    constexpr std::array<std::string_view, std::variant_size_v<Kind>> by_kind{
        "embed",    "angles",     "norm",  "",           "",        "elementwise", "rotate",
        "store_kv", "attention",  "route", "sort_pairs", "combine", "pool",        "sample",
        "convolve", "delta_rule", ""};
    return std::string(by_kind.at(instruction.kind.index()));
}

}  // namespace

void name_instructions(Code& code) {
    std::map<std::string, int> uses;
    for (Instruction& instruction : code) {
        std::string name = role_of(instruction);
        if (instruction.layer) name.insert(0, "layer" + std::to_string(*instruction.layer) + ".");
        const int use = ++uses[name];
        instruction.name = use == 1 ? name : name + std::to_string(use);
    }
}

}  // namespace coild::pipe::code
