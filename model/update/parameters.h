#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/graph.h"

namespace coild::model {

/// A tensor that a graph reads, and that an update may give new values.
struct Parameter {
    std::string name;  ///< As the graph has it.
    std::vector<std::uint64_t> shape;
    bool transposed = false;    ///< As in TensorInfo.
    bool is_product = false;    ///< It is the matrix of a Linear, and not the embedding's too.
    bool inputs_first = false;  ///< As in op::Linear.
};

/// A graph's parameters, found by any of the names that files give to them.
class Parameters {
public:
    Parameters(const Graph& graph, const Checkpoint& checkpoint);

    /// Null if the graph has no such tensor. A tied output head is found under both of its names.
    const Parameter* find(std::string_view name) const;

    /// Keyed by name, less the prefixes that depend on which class saved the model.
    const std::map<std::string, Parameter>& all() const { return parameters_; }

private:
    std::map<std::string, Parameter> parameters_;
    std::string tied_key_;  ///< Empty if the output head is a tensor of its own.
};

/// Throws, naming `origin`, unless the tensor `name` has the expected shape.
void require_shape(const std::string& origin, const std::string& name,
                   const std::vector<std::uint64_t>& shape,
                   const std::vector<std::uint64_t>& expected);

}  // namespace coild::model
