#include "pipe/engine/run_tasks.h"

#include <boost/asio/io_context.hpp>

#include "pipe/exec/pipeline.h"

namespace coild::pipe {

FinishedTasks run_tasks(Machine& machine, std::vector<Task> tasks,
                        std::function<void(const Cycle&)> observer) {
    FinishedTasks finished{std::vector<FinishedTask>(tasks.size()), {}};
    if (tasks.empty()) return finished;
    boost::asio::io_context io;
    Pipeline pipeline(machine, io.get_executor());
    pipeline.observe(std::move(observer));

    std::size_t left = tasks.size();
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < tasks.size(); i++) {
        pipeline.submit(std::move(tasks[i]), [&, i](const TaskOutput& output) {
            FinishedTask& task = finished.tasks[i];
            task.last_output = std::chrono::steady_clock::now() - start;
            if (task.results.empty()) task.first_output = task.last_output;
            task.results.insert(task.results.end(), output.results.begin(), output.results.end());
            task.embedding.assign(output.embedding.begin(), output.embedding.end());
            task.finish = output.finish;
            task.cached_tokens = output.cached_tokens;
            if (output.finish != Finish::none && --left == 0) pipeline.stop();
        });
    }
    spawn(io.get_executor(), [&](const Yield& yield) { pipeline.run(yield); });
    io.run();
    finished.stats = pipeline.stats();
    return finished;
}

}  // namespace coild::pipe
