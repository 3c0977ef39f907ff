#pragma once

#include "model/graph/graph.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// Turns what a model computes into the steps of a cycle. It needs no device and reads no weights.
Plan compile(const model::Graph& graph, const Layout& layout);

}  // namespace coild::pipe
