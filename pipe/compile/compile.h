#pragma once

#include <span>

#include "model/graph/graph.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// Turns what a model computes into the steps of a cycle. It needs no device and reads no weights.
/// With `cuts`, it is the part of one of several devices; see split.h.
Plan compile(const model::Graph& graph, const Layout& layout,
             std::span<const std::uint32_t> cuts = {}, std::size_t stage = 0);

}  // namespace coild::pipe
