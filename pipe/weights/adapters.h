#pragma once

#include <string>
#include <vector>

#include "pipe/program/arena.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// Fills the plan's buffers of adapters, and returns a hash of each adapter's content. Throws
/// std::runtime_error for one with a value that is not finite.
std::vector<std::string> load_adapters(const Source& source, const Plan& plan, const Layout& layout,
                                       const Arena& arena);

}  // namespace coild::pipe
