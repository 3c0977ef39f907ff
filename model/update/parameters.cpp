#include "model/update/parameters.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/io/error.h"

namespace coild::model {
namespace {

std::string parameter_key(std::string_view name) {
    for (const std::string_view prefix : {"transformer.", "model.", "language_model.", "model."}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    return std::string(name);
}

}  // namespace

Parameters::Parameters(const Graph& graph, const Checkpoint& checkpoint) {
    for (const auto& [name, shape] : graph.tensor_shapes()) {
        parameters_[parameter_key(name)] = {name, shape, checkpoint.info(name).transposed};
    }
    const std::string& embedding = graph.embedding().table.weights;
    for (const op::Linear& linear : graph.all<op::Linear>()) {
        Parameter& parameter = parameters_.at(parameter_key(linear.weights));
        parameter.is_product = linear.weights != embedding;
        parameter.inputs_first = linear.inputs_first;
    }
    if (graph.is_tied()) tied_key_ = parameter_key(embedding);
}

const Parameter* Parameters::find(std::string_view name) const {
    const std::string key = parameter_key(name);
    const bool per_token =
        key == "lm_head.weight" || key == "wte.weight" || key == "embed_tokens.weight";
    const auto found = parameters_.find(per_token && !tied_key_.empty() ? tied_key_ : key);
    return found == parameters_.end() ? nullptr : &found->second;
}

void require_shape(const std::string& origin, const std::string& name,
                   const std::vector<std::uint64_t>& shape,
                   const std::vector<std::uint64_t>& expected) {
    if (shape == expected) return;
    fail("{}: {} has the shape [{}], but the model being served needs [{}].", origin,
         printable(name), printable(fmt::format("{}", fmt::join(shape, ", "))),
         fmt::join(expected, ", "));
}

}  // namespace coild::model
