#include "pipe/bench/bench.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include <spdlog/fmt/fmt.h>
#include <nlohmann/json.hpp>

#include "pipe/bench/limits.h"
#include "pipe/bench/profile.h"
#include "pipe/bench/workload.h"
#include "pipe/engine/loaded_model.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {
namespace {

using Report = nlohmann::json;

Report time_workload(Machine& machine, const Workload& workload, std::uint32_t repeats) {
    std::vector<double> rates;
    double busy = 0, idle = 0;
    run_tasks(machine, workload.tasks);  // The first run pays for touching the cache's pages.
    do {
        const FinishedTasks finished = run_tasks(machine, workload.tasks);
        rates.push_back(workload.tokens_per_second(finished));
        busy += finished.stats.busy_seconds;
        idle += finished.stats.idle_seconds;
    } while (rates.size() < repeats);
    std::ranges::sort(rates);
    return {{"name", workload.name},
            {"tokens_per_second", median_of_sorted(rates)},
            {"lowest", rates.front()},
            {"highest", rates.back()},
            {"idle_share", idle / (busy + idle)}};
}

/// Chrome's trace event format, which Perfetto opens.
void write_trace(const std::filesystem::path& path, const std::vector<TraceEvent>& trace) {
    Report events = Report::array();
    for (const TraceEvent& event : trace) {
        events.push_back({{"name", event.name},
                          {"ph", "X"},
                          {"pid", 1},
                          {"tid", 1},
                          {"ts", static_cast<double>(event.start_ns - trace[0].start_ns) / 1e3},
                          {"dur", static_cast<double>(event.end_ns - event.start_ns) / 1e3},
                          {"args", {{"cycle", event.cycle}}}});
    }
    std::ofstream file(path);
    if (!(file << Report{{"traceEvents", events}} << std::flush)) {
        throw std::runtime_error(
            fmt::format("Cannot write {}: {}.", path.string(), std::strerror(errno)));
    }
}

void print_report(const Report& report, std::ostream& out) {
    const auto number = [](const Report& object, const char* key) {
        return object.value(key, 0.0);
    };
    out << fmt::format("{}, {} threads, weights {}, KV cache {}, depth {}, {} at a time\n",
                       report.value("device", ""), number(report, "threads"),
                       report.value("weights", ""), report.value("kv_type", ""),
                       number(report, "depth"), number(report, "tasks"));
    const double bandwidth = number(report, "bytes_per_second"), peak = number(report, "flops");
    if (bandwidth != 0)
        out << fmt::format("The device's limits: {:.1f} GB/s, {:.0f} GFLOP/s at f32\n",
                           bandwidth / 1e9, peak / 1e9);
    for (const Report& work : report["workloads"]) {
        out << fmt::format(
            "{}: {:.1f} tokens/s ({:.1f} to {:.1f}); device idle between cycles {:.2f} %\n",
            work.value("name", ""), number(work, "tokens_per_second"), number(work, "lowest"),
            number(work, "highest"), 100 * number(work, "idle_share"));
        if (!work.contains("steps")) continue;
        double total = 0;
        for (const Report& step : work["steps"]) total += number(step, "seconds");
        out << fmt::format("  {:<24}{:>9}{:>7}{:>8}{:>10}{:>9}{:>10}\n", "step, launched alone",
                           "ms", "share", "GB/s", "of limit", "GFLOP/s", "of limit");
        for (const Report& step : work["steps"]) {
            const double seconds = number(step, "seconds");
            const double speed = number(step, "bytes") / seconds,
                         flops = number(step, "flops") / seconds;
            out << fmt::format("  {:<24}{:>9.2f}{:>6.1f}%{:>8.1f}{:>9.0f}%{:>9.1f}{:>9.0f}%\n",
                               step.value("name", ""), seconds * 1e3, 100 * seconds / total,
                               speed / 1e9, 100 * speed / bandwidth, flops / 1e9,
                               100 * flops / peak);
        }
    }
}

}  // namespace

void run_bench(Machine& machine, const BenchOptions& options, std::ostream& out) {
    const EngineOptions used = engine_info(machine).options;
    Report report{{"device", used.device},       {"threads", used.threads},
                  {"weights", used.weights},     {"kv_type", used.kv_type},
                  {"depth", used.depth},         {"tasks", options.tasks},
                  {"workloads", Report::array()}};
    const bool profile = options.profile || !options.trace.empty();
    std::vector<TraceEvent> trace;
    for (const Workload& workload : make_workloads(machine, options)) {
        Report& work =
            report["workloads"].emplace_back(time_workload(machine, workload, options.repeats));
        if (!profile) continue;
        for (const StepProfile& step : profile_steps(machine, workload, trace)) {
            work["steps"].push_back({{"name", step.name},
                                     {"seconds", step.seconds},
                                     {"bytes", step.bytes},
                                     {"flops", step.flops}});
        }
    }
    if (profile) {
        const DeviceLimits limits = measure_limits(machine.last.device);
        report["bytes_per_second"] = limits.bytes_per_second;
        report["flops"] = limits.flops;
    }
    if (!options.trace.empty()) write_trace(options.trace, trace);
    if (options.json)
        out << report << '\n';
    else
        print_report(report, out);
}

}  // namespace coild::pipe
