#include "model/quant/format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

namespace coild::model {
namespace {

// Errors in the output head go straight into the logits, so it never gets fewer than six bits.
// "other" stands for any quantised type whose blocks cannot be reused, such as a transposed tensor.
// clang-format off
constexpr std::array<Format, 18> format_registry{{
    // name    file            its name, id   panels         head    stand-in
    {"f32",    &f32_blocks,    "F32",    0,   f32_panels,    "f32"},
    {"f16",    &f16_blocks,    "F16",    1,   f16_panels,    "f16"},
    {"bf16",   &bf16_blocks,   "BF16",   30,  bf16_panels,   "bf16"},
    {"q8",     &q8_0_blocks,   "Q8_0",   8,   q8_panels,     "q8"},
    {"q6",     nullptr,        "",       0,   q6_panels},
    {"q4",     &q4_0_blocks,   "Q4_0",   2,   q4_panels,     "q6"},
    {"q4_1",   &q4_1_blocks,   "Q4_1",   3,   q4_1_panels,   "q6"},
    {"q5_0",   &q5_0_blocks,   "Q5_0",   6,   q5_0_panels,   "q6"},
    {"q5_1",   &q5_1_blocks,   "Q5_1",   7,   q5_1_panels,   "q6"},
    {"q2_k",   &q2_k_blocks,   "Q2_K",   10,  q2_k_panels,   "q6_k", "iq4_nl"},
    {"q3_k",   &q3_k_blocks,   "Q3_K",   11,  q3_k_panels,   "q6_k", "iq4_nl"},
    {"q4_k",   &q4_k_blocks,   "Q4_K",   12,  q4_k_panels,   "q6_k", "q5_0"},
    {"q5_k",   &q5_k_blocks,   "Q5_K",   13,  q5_k_panels,   "q6_k", "q5_1"},
    {"q6_k",   &q6_k_blocks,   "Q6_K",   14,  q6_k_panels,   "q6_k", "q8"},
    {"iq4_nl", &iq4_nl_blocks, "IQ4_NL", 20,  iq4_nl_panels, "q6"},
    {"iq4_xs", &iq4_xs_blocks, "IQ4_XS", 23,  iq4_xs_panels, "q6_k", "iq4_nl"},
    {"mxfp4",  &mxfp4_blocks,  "MXFP4",  39,  mxfp4_panels,  "q6"},
    {"other",  nullptr,        "",       0,   {},            "",     "q8"},
}};
// clang-format on

std::string lower_case_file_name(const Format& format) {
    std::string name(format.file_name);
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    return name;
}

}  // namespace

const Format& Format::on_device(std::size_t inputs) const {
    return panels && panels.fits(inputs) ? *this : format_named(stand_in);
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
    for (const Format& format : format_registry) {
        if (format.output_head.empty()) continue;
        names.emplace_back(format.name);
        if (lower_case_file_name(format) != format.name)
            names.push_back(lower_case_file_name(format));
    }
    return names;
}

const Format& weight_format(std::string_view name) {
    for (const Format& format : format_registry) {
        if (!format.output_head.empty() &&
            (name == format.name || name == lower_case_file_name(format)))
            return format;
    }
    throw std::invalid_argument(fmt::format("--weights is \"{}\"; choose one of {}.", name,
                                            fmt::join(weight_format_names(), ", ")));
}

}  // namespace coild::model
