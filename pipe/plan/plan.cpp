#include "pipe/plan/plan.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace coild::pipe {

static_assert(model::panel_columns == kernels::panel_columns);
static_assert(model::block_inputs == kernels::block_inputs);

std::string Variant::name() const {
    std::string text(kernel_name(kernel_id));
    if (format != nullptr) text.append("_").append(format->name);
    if (second_format != nullptr) text.append("_").append(second_format->name);
    if (head_width != 0) text.append("_").append(std::to_string(head_width));
    return text;
}

bool Step::uses(BufferId buffer) const {
    return std::ranges::count(operands, buffer, &Operand::buffer) != 0;
}

std::size_t Plan::bytes(std::optional<Role> role) const {
    std::size_t total = 0;
    for (const Buffer& buffer : buffers)
        if (!buffer.is_elsewhere && (!role || buffer.role == role)) total += buffer.bytes;
    return total;
}

BufferId Plan::buffer_named(std::string_view name) const {
    const auto found = std::ranges::find(buffers, name, &Buffer::name);
    if (found == buffers.end())
        throw std::out_of_range("The plan has no buffer " + std::string(name) + ".");
    return static_cast<BufferId>(found - buffers.begin());
}

void Plan::add_variant(const Variant& variant) {
    if (std::ranges::count(variants, variant) == 0) variants.push_back(variant);
}

kernels::StepParams Plan::with_variant(const Variant& variant, kernels::StepParams params) const {
    const auto found = std::ranges::find(variants, variant);
    if (found == variants.end())
        throw std::out_of_range("The plan has no kernel " + variant.name() + ".");
    params.kernel_id = variant.kernel_id;
    params.variant = static_cast<std::uint32_t>(found - variants.begin());
    if (variant.format != nullptr) params.format = variant.format->id();
    return params;
}

std::string_view kernel_name(std::uint32_t kernel_id) {
#define COILD_KERNEL_NAME(name, operands) std::string_view(#name),
    constexpr std::array names{COILD_KERNELS(COILD_KERNEL_NAME)};
    return names.at(kernel_id);
}

std::uint32_t operand_count(std::uint32_t kernel_id) {
#define COILD_OPERAND_COUNT(name, operands) std::uint32_t{operands},
    constexpr std::array counts{COILD_KERNELS(COILD_OPERAND_COUNT)};
    return counts.at(kernel_id);
}

}  // namespace coild::pipe
