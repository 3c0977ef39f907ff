#pragma once

#include <string>
#include <vector>

#include "pipe/bench/options.h"
#include "pipe/engine/run_tasks.h"

namespace coild::pipe {

/// Tasks to time: a prompt up to its first new token, or the decoding that follows that token.
struct Workload {
    std::string name;
    std::vector<Task> tasks;
    bool decoding = false;

    double tokens_per_second(const FinishedTasks& finished) const;
};

/// Sizes are cut to what the model's context holds; the names say what is left.
std::vector<Workload> make_workloads(const Machine& machine, const BenchOptions& options);

/// The median of some measurements. There must be at least one.
inline double median_of_sorted(const std::vector<double>& values) {
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace coild::pipe
