#include "pipe/bench/workload.h"

#include <algorithm>
#include <random>

#include <spdlog/fmt/fmt.h>

#include "pipe/machine/machine.h"

namespace coild::pipe {

double Workload::tokens_per_second(const FinishedTasks& finished) const {
    std::chrono::steady_clock::duration start = std::chrono::hours(1000), end{};
    std::size_t tokens = 0;
    for (std::size_t i = 0; i < tasks.size(); i++) {
        const FinishedTask& task = finished.tasks[i];
        if (task.finish != Finish::length) throw std::runtime_error("A benchmark's task failed.");
        start = std::min(start, decoding ? task.first_output : decltype(start){});
        end = std::max(end, task.last_output);
        tokens += decoding ? task.results.size() - 1 : tasks[i].prompt.size();
    }
    return static_cast<double>(tokens) / std::chrono::duration<double>(end - start).count();
}

std::vector<Workload> make_workloads(const Machine& machine, const BenchOptions& options) {
    const Layout& layout = machine.layout;
    std::mt19937 random(1);
    const auto make_tasks = [&](std::uint32_t prompt_tokens, std::uint32_t max_tokens) {
        std::vector<Task> tasks(options.tasks);
        for (Task& task : tasks) {
            task.prompt.resize(prompt_tokens);
            for (Token& token : task.prompt) token = static_cast<Token>(random() % layout.tokens);
            task.max_tokens = max_tokens;
            task.sampling.temperature = options.top_p < 1 ? 1 : 0;
            task.sampling.top_p = options.top_p;
        }
        return tasks;
    };

    const std::uint32_t context = layout.context;
    std::vector<Workload> workloads;
    if (const std::uint32_t tokens = std::min(options.prompt_tokens, context - 1); tokens != 0)
        workloads.push_back({fmt::format("prompt of {}", tokens), make_tasks(tokens, 1), false});
    if (options.decode_tokens != 0) {
        const std::uint32_t start = std::max(options.start_position, 1U);
        if (start + 2 > context) {
            throw std::invalid_argument(fmt::format(
                "Decoding cannot start at {}; this model's context is {}.", start, context));
        }
        const std::uint32_t tokens = std::min(options.decode_tokens, context - start - 1);
        workloads.push_back(
            {fmt::format("decode {} from {}", tokens, start), make_tasks(start, tokens + 1), true});
    }
    return workloads;
}

}  // namespace coild::pipe
