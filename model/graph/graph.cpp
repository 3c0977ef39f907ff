#include "model/graph/graph.h"

#include <algorithm>

namespace coild::model {

std::uint32_t Graph::layers() const {
    std::uint32_t count = 0;
    for (const Node& node : nodes) count = std::max(count, node.layer ? *node.layer + 1 : 0);
    return count;
}

bool Graph::is_in_a_layer(const std::string& matrix) const {
    return matrix != output().weights && std::ranges::none_of(nodes, [&](const Node& node) {
               const auto* embed = std::get_if<op::Embed>(&node.operation);
               return embed != nullptr && embed->table.weights == matrix;
           });
}

std::vector<op::Linear> Graph::matrices() const {
    std::vector<op::Linear> found;
    for (const op::Embed& embed : all<op::Embed>()) found.push_back(embed.table);
    for (const op::Linear& linear : all<op::Linear>())
        if (linear.weights != embedding().table.weights) found.push_back(linear);
    for (const op::Experts& experts : all<op::Experts>())
        found.insert(found.end(), {experts.gate_up, experts.down});
    return found;
}

std::map<std::string, std::vector<std::uint64_t>> Graph::tensor_shapes() const {
    std::map<std::string, std::vector<std::uint64_t>> shapes;
    for (const op::Linear& matrix : matrices()) {
        std::vector<std::uint64_t>& shape =
            shapes[matrix.weights] = {matrix.outputs, matrix.inputs};
        if (matrix.inputs_first) std::ranges::reverse(shape);
        shapes[matrix.bias] = {matrix.outputs};
        if (matrix.experts == 0) continue;
        shape.insert(shape.begin(), matrix.experts);
        shapes[matrix.bias] = {matrix.experts, matrix.outputs};
    }
    for (const op::Attend& attend : all<op::Attend>()) shapes[attend.sinks] = {attend.heads};
    for (const op::Route& route : all<op::Route>()) shapes[route.scales] = {route.experts};
    for (const op::LearnedScale& scale : all<op::LearnedScale>()) shapes[scale.factor] = {1};
    for (const op::Norm& norm : all<op::Norm>())
        shapes[norm.gain] = shapes[norm.bias] = {norm.size};
    for (const op::Convolve& filter : all<op::Convolve>())
        shapes[filter.weights] = {filter.width, filter.taps};
    for (const op::DeltaRule& rule : all<op::DeltaRule>())
        shapes[rule.rates] = shapes[rule.biases] = {rule.value_heads};
    const op::Embed& tables = embedding();
    shapes[tables.positions] = {tables.first_position + context, tables.table.inputs};
    shapes[tables.types] = {tables.type_count, tables.table.inputs};
    shapes.erase("");  // The tensors that the model does without.
    return shapes;
}

}  // namespace coild::model
