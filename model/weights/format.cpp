#include "model/weights/format.h"

#include <array>
#include <set>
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

WeightFormat published_format(const Network& network, const Checkpoint& checkpoint) {
    std::set<Element> coil;
    const auto add = [&](const Linear& part) {
        coil.insert(checkpoint.info(part.weights).element);
    };
    for (const Layer& layer : network.layers) {
        for (const Linear& part : layer.qkv) add(part);
        if (layer.gate) add(*layer.gate);
        for (const Linear* matrix : {&layer.attention_out, &layer.up, &layer.down}) add(*matrix);
    }
    if (coil == std::set{Element::f16}) return weight_format("f16");
    if (coil == std::set{Element::bf16}) return weight_format("bf16");
    if (!is_quantized(*coil.rbegin())) return weight_format("f32");
    if (coil != std::set{Element::q4}) return weight_format("q8");
    const auto is_q4 = [&](const Linear& matrix) {
        return checkpoint.info(matrix.weights).element == Element::q4;
    };
    const bool narrow =
        is_q4(network.token_embedding) && (!network.output || is_q4(*network.output));
    return {q4_matrix, narrow ? q4_matrix : q8_matrix};
}

}  // namespace coild::model
