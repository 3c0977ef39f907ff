#pragma once

#include <deque>
#include <string>

#include "model/graph/graph.h"
#include "pipe/machine/stage.h"

namespace coild::pipe {

/// A hash of everything but the weights that the bits of a result depend on: the kernels and the
/// parameters of every step. It leaves out the sizes of the caches and the way in which work is
/// divided. It leaves out adapters too, as they change nothing for a task that has none.
std::string identity_of(const model::Graph& graph, const std::deque<Stage>& stages);

}  // namespace coild::pipe
