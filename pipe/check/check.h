// `coild check`: whether a device gives the bits that every device must, and how fast it is.
#pragma once

#include <ostream>

#include "pipe/api/engine_options.h"

namespace coild::pipe {

class Runtime;

/// Writes the report to `out`, and returns whether all results are the known ones.
bool run_check(Runtime& runtime, const EngineOptions& given, std::ostream& out);

}  // namespace coild::pipe
