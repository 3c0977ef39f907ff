// A graph in words: for people to read, and to tell whether two graphs compute the same.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/graph/graph.h"

namespace coild::model {

struct Description {
    std::string_view operation;
    /// Everything but the tensors that the result depends on, each with a name.
    std::vector<std::pair<std::string_view, std::string>> settings;
    std::vector<std::string> tensors;
};

Description describe(const Node& node);

/// A line for each node, such as "%7[64] = attend(%5, %6, %4) heads=4 ...".
std::string graph_text(const Graph& graph);

}  // namespace coild::model
