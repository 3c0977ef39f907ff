#include "model/weights/weight_formats.h"

#include <algorithm>

namespace coild::model {

WeightFormats choose_formats(const Graph& graph, const Checkpoint& checkpoint,
                             std::string_view wanted) {
    WeightFormats formats;
    std::map<const Format*, std::uint64_t> layer_weights;
    for (const op::Linear& matrix : graph.matrices()) {
        const bool in_a_layer = graph.is_in_a_layer(matrix.weights);
        const Format* format = checkpoint.info(matrix.weights).format;
        if (matrix.precise) {
            if (format->is_quantized() || wanted == "f32") format = &format_named("f32");
        } else if (!wanted.empty()) {
            format = &weight_format(wanted);
            if (!in_a_layer) format = &format_named(format->output_head);
        }
        format = &format->on_device(matrix.inputs);
        formats.of_tensor[matrix.weights] = format;
        const std::uint64_t size = std::uint64_t{matrix.inputs} * matrix.outputs;
        layer_weights[format] += in_a_layer ? size * std::max(matrix.experts, 1U) : 0;
    }
    formats.usual = std::ranges::max_element(layer_weights, {}, [](const auto& counted) {
                        return counted.second;
                    })->first;

    // Balancing divides the final norm's gain by its factors. So that norm must have no gain
    // offset, and only the output head may read its result. A head that is already quantised is not
    // balanced, as that would round it a second time.
    const auto readers = std::ranges::count_if(graph.nodes, [&](const Node& node) {
        return std::ranges::count(node.inputs, graph.hidden) != 0;
    });
    const std::string& head = graph.output().weights;
    const auto* norm = std::get_if<op::Norm>(&graph.nodes[graph.hidden].operation);
    formats.balanced = readers == 1 && formats.of_tensor.at(head)->is_quantized() &&
                       !checkpoint.info(head).format->is_quantized() && norm != nullptr &&
                       norm->gain_offset == 0;
    return formats;
}

}  // namespace coild::model
