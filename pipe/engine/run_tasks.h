#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "pipe/api/stats.h"
#include "pipe/api/task.h"

namespace coild::pipe {

class Cycle;
struct Machine;

struct FinishedTask {
    std::vector<TokenResult> results;
    std::vector<float> embedding;
    Finish finish = Finish::none;
    std::uint32_t cached_tokens = 0;
    std::chrono::steady_clock::duration first_output{}, last_output{};  ///< Since the run began.
};

struct FinishedTasks {
    std::vector<FinishedTask> tasks;
    PipelineStats stats;
};

/// Runs tasks together and blocks until all have ended. They get a pipeline of their own with an
/// empty prefix cache, so no other pipeline may be running on the machine.
FinishedTasks run_tasks(Machine& machine, std::vector<Task> tasks,
                        std::function<void(const Cycle&)> observer = {});

}  // namespace coild::pipe
