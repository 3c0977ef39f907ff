#include "pipe/check/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <future>

#include "pipe/audit/probes.h"
#include "pipe/bench/limits.h"
#include "pipe/check/sample_models.h"
#include "pipe/compile/choose_kernels.h"
#include "pipe/device/gpu_features.h"
#include "pipe/engine/run_tasks.h"
#include "pipe/engine/runtime.h"
#include "pipe/machine/machine.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {
namespace {

/// For each sample model: its weights, each of its runs, and an audit of the last. A change of the
/// arithmetic changes them. tests/kernels/program/check_test.cpp holds the runs to the oracle.
constexpr std::array<std::array<std::string_view, 5>, 3> known_checksums{{
    {"f43dc33586677272", "7bac8e2816827a7a", "e7e917a5a4b21f3c", "2b1057c7dd2b75fe",
     "07f417fefb254666"},
    {"decdad7ec681db9c", "a6402a982686b980", "e4860052f9c2ce26", "f14543388a60aa51",
     "0ea57312a8b74e6c"},
    {"83d7747036345317", "0bdf3826a1afdd43", "7ab8413257d985ab", "066127886c0578e5",
     "87951eeeea8e3a1e"},
}};

template <typename Range>
void append_bytes(std::string& text, const Range& values) {
    text.append(reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes());
}

std::string checksum_of_run(Machine& machine, const SampleRun& run) {
    std::string bytes;
    for (const FinishedTask& task : run_tasks(machine, run.tasks).tasks) {
        append_bytes(bytes, task.embedding);
        for (const TokenResult& result : task.results) {
            append_bytes(bytes, std::array{result.token, result.likeliest, result.top_tokens[1]});
            append_bytes(bytes, std::array{result.logprob, result.entropy, result.top_logprobs[1]});
        }
    }
    return digest(bytes);
}

/// Runs an audit's kernels on what the last cycle has left in the first layer's cache, its sinks
/// and the logits.
std::string checksum_of_audit(const Machine& machine) {
    std::string bytes;
    for (const AuditOptions& options :
         {AuditOptions{
              .steps = {"layer0.attention"}, .activations = false, .cache = true, .weights = true},
          AuditOptions{.steps = {"softmax"}}}) {
        const Stage& stage = options.cache ? machine.stages.front() : machine.last;
        AuditPlan audit = add_audit(stage.plan, stage.layout, options);
        std::erase_if(audit.steps, [](const Step& step) { return step.name != "audit"; });
        const DeviceMemory log(stage.device,
                               audit.entries(audit.log_rows) * sizeof(kernels::Checksum));
        BufferPlaces places = machine.weights->places(stage.arena);
        places.emplace_back(log);
        DomainSizes sizes{};
        sizes.fill(1);
        Events events;
        const Launches launches = stage.bind(audit.steps, places);
        launches.enqueue(sizes, events);
        std::vector<kernels::Checksum> sums(audit.entries(1));
        copy(std::span(sums), DevicePtr<kernels::Checksum>(log).first(sums.size()));
        append_bytes(bytes, sums);
    }
    return digest(bytes);
}

void describe_device(const Device& device, const EngineOptions& options, std::ostream& out) {
    const auto line = [&](const char* name, const std::string& value) {
        out << fmt::format("{:<20}{}\n", name, value) << std::flush;
    };
    const cl::Device& handle = device.handle();
    const cl::Platform platform(handle.getInfo<CL_DEVICE_PLATFORM>());
    line("device", fmt::format("{}, {} compute units, {} MiB", device.name(),
                               device.compute_units(), device.memory_bytes() >> 20));
    line("platform",
         platform.getInfo<CL_PLATFORM_NAME>() + ", " + platform.getInfo<CL_PLATFORM_VERSION>());
    line("driver", handle.getInfo<CL_DRIVER_VERSION>());
    const bool for_cpu = wants_cpu_kernels(options, device);
    line("kernels", for_cpu ? "cpu" : "gpu, with " + describe_features(device.gpu_features()));
    line("arithmetic", fmt::format("{} division, {} denormals",
                                   device.has_exact_division() ? "the device's" : "coild's own",
                                   device.has_denormals() ? "with" : "without"));
    const DeviceLimits limits = measure_limits(device);
    line("bandwidth", fmt::format("{:.1f} GB/s", limits.bytes_per_second / 1e9));
    line("f32 arithmetic", fmt::format("{:.0f} GFLOP/s", limits.flops / 1e9));
    line("launch latency", fmt::format("{:.1f} µs", limits.launch_seconds * 1e6));
    line("completion latency", fmt::format("{:.1f} µs", limits.completion_seconds * 1e6));
}

bool check_model(Machine& machine, const SampleModel& sample,
                 std::span<const std::string_view> known, std::ostream& out) {
    std::vector<std::string> variants;
    for (const Variant& variant : machine.plan.variants) variants.push_back(variant.name());
    out << fmt::format("\n{}, with teams of {}: {}\n", sample.name, machine.layout.team,
                       fmt::join(variants, " "));
    bool passed = true;
    const auto compare = [&](const std::string& name, const std::string& checksum) {
        const bool same = checksum == known.front();
        out << fmt::format("  {:<18}{} {}\n", name, checksum,
                           same ? "ok" : fmt::format("DIFFERS from {}", known.front()))
            << std::flush;
        passed = passed && same;
        known = known.subspan(1);
    };
    compare("weights", machine.weights->version());
    for (const SampleRun& run : sample.runs) compare(run.name, checksum_of_run(machine, run));
    compare("audit", checksum_of_audit(machine));
    return passed;
}

}  // namespace

bool run_check(Runtime& runtime, const EngineOptions& given, std::ostream& out) try {
    const EngineOptions options = SampleModel::options_from(given);
    const Devices devices = runtime.devices(options);
    for (const Device* device : devices.all) describe_device(*device, options, out);

    // Compiling takes most of the time, and some drivers can do several programs at once.
    const std::vector<SampleModel> samples = sample_models();
    std::vector<std::future<std::unique_ptr<Machine>>> machines;
    machines.reserve(samples.size());
    for (const SampleModel& sample : samples) {
        machines.push_back(std::async(std::launch::async, [&, source = &sample.source] {
            return std::make_unique<Machine>(devices, runtime.workers(), *source, options,
                                             model::Progress());
        }));
    }
    // They share a queue, so a cycle would wait behind a driver that compiles at the first launch.
    for (const auto& machine : machines) machine.wait();
    bool passed = true;
    for (std::size_t i = 0; i < samples.size(); i++)
        passed = check_model(*machines[i].get(), samples[i], known_checksums.at(i), out) && passed;
    return passed;
} catch (const cl::Error& error) {
    throw setup_error(error);
}

}  // namespace coild::pipe
