#include "pipe/bench/tune.h"

#include <algorithm>
#include <cmath>

#include <spdlog/fmt/fmt.h>

#include "pipe/bench/workload.h"
#include "pipe/compile/tuning.h"
#include "pipe/disk/atomic_file.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {
namespace {

/// A gain smaller than this is more likely noise.
constexpr double min_gain = 1.03;

bool same_bits(const FinishedTasks& a, const FinishedTasks& b) {
    return std::ranges::equal(
        a.tasks[0].results, b.tasks[0].results, [](const auto& x, const auto& y) {
            return x.token == y.token && x.logprob == y.logprob && x.entropy == y.entropy;
        });
}

/// Each round's speed of `rival` over that of `best`, as a geometric mean over the workloads, in
/// rising order. Empty if their results differ.
std::vector<double> measure_speedups(Machine& best, Machine& rival, std::uint32_t rounds) {
    const std::vector<Workload> workloads =
        make_workloads(best, {.prompt_tokens = 256, .decode_tokens = 16});
    std::vector<double> gains(rounds + 1, 1.0);
    bool rival_first = false;
    for (double& gain : gains) {
        rival_first = !rival_first;
        for (const Workload& workload : workloads) {
            FinishedTasks before, after;
            if (rival_first) after = run_tasks(rival, workload.tasks);
            before = run_tasks(best, workload.tasks);
            if (!rival_first) after = run_tasks(rival, workload.tasks);
            if (!same_bits(before, after)) return {};
            gain *= std::pow(workload.tokens_per_second(after) / workload.tokens_per_second(before),
                             1.0 / static_cast<double>(workloads.size()));
        }
    }
    gains.erase(gains.begin());  // The first round pays for touching the cache's pages.
    std::ranges::sort(gains);
    return gains;
}

std::string defines_text(const Defines& defines) {
    std::string text;
    for (const auto& [name, value] : defines)
        text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
    return text.empty() ? "the defaults" : text;
}

}  // namespace

void run_tune(const Device& device, WorkerPool& workers, const Source& source,
              const EngineOptions& engine_options, const TuneOptions& options, std::ostream& out) {
    if (engine_options.cache_folder.empty())
        throw std::invalid_argument("There is nowhere to store the result. Give --cache-folder.");
    const auto make_machine = [&](const Defines& tuning) {
        EngineOptions trial = engine_options;
        trial.cache_folder.clear();  // Do not start from an earlier result.
        trial.device_split.clear();
        trial.max_tasks = 1;
        trial.speculation = 0;
        trial.tuning = tuning;
        return std::make_unique<Machine>(device, workers, source, trial, model::Progress());
    };
    std::unique_ptr<Machine> best = make_machine({});
    const std::string key = best->layout.tuning_key;
    // Every engine has a pack's tuning beneath its own.
    Defines winners =
        source.presets.tunings.contains(key) ? source.presets.tunings.at(key) : Defines();

    const std::filesystem::path file = tuning_file(engine_options.cache_folder, key);
    std::error_code ignored;
    std::filesystem::create_directories(file.parent_path(), ignored);
    AtomicFile result(file);  // If it cannot be written, fail now rather than at the end.

    std::vector<Defines> candidates = tuning_candidates(best->layout);
    candidates.resize(std::min<std::size_t>(candidates.size(), options.candidates));
    for (const Defines& candidate : candidates) {
        Defines tuning = candidate;
        tuning.insert(winners.begin(), winners.end());
        std::unique_ptr<Machine> rival = make_machine(tuning);
        const std::vector<double> gains = measure_speedups(*best, *rival, options.rounds);
        if (gains.empty()) {
            out << fmt::format("{:<32} refused: it changes the results\n", defines_text(candidate))
                << std::flush;
            continue;
        }
        const double median = median_of_sorted(gains);
        const bool wins = median >= min_gain && gains[gains.size() / 4] > 1;
        out << fmt::format("{:<32} {:.2f}x ({:.2f} to {:.2f}){}\n", defines_text(candidate), median,
                           gains.front(), gains.back(), wins ? ", kept" : "")
            << std::flush;
        if (!wins) continue;
        winners = std::move(tuning);
        best = std::move(rival);
    }
    result.append(tuning_json(winners));
    result.commit();
    out << fmt::format("Stored {} in {}\n", defines_text(winners), file.string());
}

}  // namespace coild::pipe
