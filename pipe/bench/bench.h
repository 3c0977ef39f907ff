#pragma once

#include <ostream>

#include "pipe/bench/options.h"

namespace coild::pipe {

struct Machine;

/// Times the engine alone, and writes the figures to `out`.
void run_bench(Machine& machine, const BenchOptions& options, std::ostream& out);

}  // namespace coild::pipe
