#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipe/bench/workload.h"

namespace coild::pipe {

/// The totals of one step, or of the same step in every layer.
struct StepProfile {
    std::string name;
    double seconds = 0;
    double bytes = 0;  ///< The least that it must read and write.
    double flops = 0;  ///< Of matrix products and attention; other steps count none.
};

struct TraceEvent {
    std::string name;
    std::uint32_t cycle = 0;
    std::uint64_t start_ns = 0, end_ns = 0;
};

/// Runs a workload with one launch for each step, so that the device times each. Adds the launches
/// to `trace`. The machine must have EngineOptions::profiling.
std::vector<StepProfile> profile_steps(Machine& machine, const Workload& workload,
                                       std::vector<TraceEvent>& trace);

}  // namespace coild::pipe
