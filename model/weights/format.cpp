#include "model/weights/format.h"

#include <array>
#include <stdexcept>

namespace coild::model {
namespace {

constexpr MatrixFormat f32_matrix{"f32", 32, false}, f16_matrix{"f16", 16, false},
    bf16_matrix{"bf16", 16, false}, q8_matrix{"q8", 8, true}, q6_matrix{"q6", 6, true},
    q4_matrix{"q4", 4, true};

// Errors in the head go straight into the logits, so it never has fewer than six bits.
constexpr std::array<WeightFormat, 5> weight_formats{{{f32_matrix, f32_matrix},
                                                      {f16_matrix, f16_matrix},
                                                      {bf16_matrix, bf16_matrix},
                                                      {q8_matrix, q8_matrix},
                                                      {q4_matrix, q6_matrix}}};

}  // namespace

std::vector<std::string> weight_format_names() {
    std::vector<std::string> names;
    names.reserve(weight_formats.size());
    for (const WeightFormat& format : weight_formats) names.emplace_back(format.name());
    return names;
}

WeightFormat weight_format(std::string_view name) {
    std::string known;
    for (const WeightFormat& format : weight_formats) {
        if (format.name() == name) return format;
        known += (known.empty() ? "" : ", ") + std::string(format.name());
    }
    throw std::invalid_argument("--weights is \"" + std::string(name) + "\"; choose one of " +
                                known + ".");
}

WeightFormat weight_format(Element element) {
    return weight_format(element == Element::f16    ? "f16"
                         : element == Element::bf16 ? "bf16"
                                                    : "f32");
}

}  // namespace coild::model
