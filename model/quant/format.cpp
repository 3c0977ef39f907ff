#include "model/quant/format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace coild::model {
namespace {

// Errors in the output head go straight into the logits, so it never gets fewer than six bits.
// "other" stands for any quantised type whose blocks are no longer at hand.
// clang-format off
constexpr std::array<Format, 13> format_registry{{
    // name   file          file name and id   panels  widened to, rounds  output head
    {"f32",   &f32_blocks,  "F32",   0,  &f32_panels,  "",   false,  "f32"},
    {"f16",   &f16_blocks,  "F16",   1,  &f16_panels,  "",   false,  "f16"},
    {"bf16",  &bf16_blocks, "BF16",  30, &bf16_panels, "",   false,  "bf16"},
    {"q8",    &q8_0_blocks, "Q8_0",  8,  &q8_panels,   "",   false,  "q8"},
    {"q6",    nullptr,      "",      0,  &q6_panels},
    {"q4",    &q4_0_blocks, "Q4_0",  2,  &q4_panels,   "",   false,  "q6"},
    {"q4_1",  &q4_1_blocks, "Q4_1",  3,  nullptr,      "q8", true},
    {"q5_0",  &q5_0_blocks, "Q5_0",  6,  nullptr,      "q8", false},
    {"q5_1",  &q5_1_blocks, "Q5_1",  7,  nullptr,      "q8", true},
    {"q4_k",  &q4_k_blocks, "Q4_K",  12, nullptr,      "q8", true},
    {"q5_k",  &q5_k_blocks, "Q5_K",  13, nullptr,      "q8", true},
    {"q6_k",  &q6_k_blocks, "Q6_K",  14, nullptr,      "q8", true},
    {"other", nullptr,      "",      0,  nullptr,      "q8", true},
}};
// clang-format on

}  // namespace

const Format& Format::on_device() const {
    return panels != nullptr ? *this : format_named(widened_to);
}

std::uint32_t Format::id() const {
    return static_cast<std::uint32_t>(this - format_registry.data());
}

std::span<const Format> all_formats() {
    return format_registry;
}

const Format* find_format(std::string_view name) {
    const auto* found = std::ranges::find(format_registry, name, &Format::name);
    return found == format_registry.end() ? nullptr : found;
}

const Format* find_gguf_format(std::uint32_t gguf_id) {
    for (const Format& format : format_registry)
        if (format.file != nullptr && format.gguf_id == gguf_id) return &format;
    return nullptr;
}

const Format& format_named(std::string_view name) {
    if (const Format* format = find_format(name)) return *format;
    throw std::logic_error(fmt::format("There is no format {}.", name));
}

std::vector<std::string> weight_format_names() {
    std::vector<std::string> names;
    for (const Format& format : format_registry)
        if (!format.output_head.empty()) names.emplace_back(format.name);
    return names;
}

const Format& weight_format(std::string_view name) {
    const Format* format = find_format(name);
    if (format != nullptr && !format->output_head.empty()) return *format;
    throw std::invalid_argument(fmt::format("--weights is \"{}\"; choose one of {}.", name,
                                            fmt::join(weight_format_names(), ", ")));
}

}  // namespace coild::model
