// Tensors from a file or a folder that take the place of a model's own.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/graph.h"
#include "model/update/parameters.h"

namespace coild::model {

/// Where the values of a parameter are kept.
struct StoredParameter {
    Checkpoint checkpoint;
    std::string name;
    bool is_transposed = false;  ///< It is kept as the transpose of what the parameter takes.
};

/// Opens a whole checkpoint or a file of some tensors, checks it against the graph being served,
/// and returns its tensors under their parameters' names.
std::map<std::string, StoredParameter> open_replacement(const std::filesystem::path& path,
                                                        const Graph& graph,
                                                        const Parameters& parameters);

}  // namespace coild::model
