#pragma once

#include <string>
#include <vector>

#include "pipe/program/arena.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// Fills the plan's buffers of adapters. Throws std::runtime_error for a value that is not finite.
void load_adapters(const Source& source, const Plan& plan, const Layout& layout,
                   const Arena& arena);

/// A hash of each adapter's content.
std::vector<std::string> digests_of_adapters(const Source& source);

}  // namespace coild::pipe
