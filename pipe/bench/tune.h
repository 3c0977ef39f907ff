#pragma once

#include <cstdint>
#include <ostream>

#include "pipe/api/engine_options.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

class Device;
class WorkerPool;

struct TuneOptions {
    std::uint32_t rounds = 7;
    std::uint32_t candidates = 100;  ///< Stop after trying this many.
};

/// Tries tile sizes against the best so far, reports each to `out`, and stores the winners where
/// later engines with the same options find them. One that changes any bit of a result cannot win.
void run_tune(const Device& device, WorkerPool& workers, const Source& source,
              const EngineOptions& engine_options, const TuneOptions& options, std::ostream& out);

}  // namespace coild::pipe
