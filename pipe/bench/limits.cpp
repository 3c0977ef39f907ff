#include "pipe/bench/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <chrono>

#include "kernels/program/source.h"
#include "pipe/device/completion_signal.h"
#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

using Clock = std::chrono::steady_clock;

template <typename Work>
double best_seconds(int runs, const Work& work) {
    std::chrono::duration<double> best = std::chrono::hours(1);
    for (int run = 0; run < runs; run++) {
        const Clock::time_point start = Clock::now();
        work();
        best = std::min<decltype(best)>(best, Clock::now() - start);
    }
    return best.count();
}

double completion_seconds(const Device& device, const cl::Kernel& nothing, std::size_t team) {
    constexpr int launches = 20;
    boost::asio::io_context io;
    CompletionSignal completions(io.get_executor());
    double seconds = 0;
    spawn(io.get_executor(), [&](const Yield& yield) {
        seconds = best_seconds(5, [&] {
            for (int i = 0; i < launches; i++) {
                cl::Event event;
                device.queue().enqueueNDRangeKernel(nothing, cl::NullRange, team, team, nullptr,
                                                    &event);
                completions.wait(completions.signal_after(event), std::chrono::seconds(1), yield);
            }
        });
    });
    io.run();
    return seconds / launches;
}

}  // namespace

DeviceLimits measure_limits(const Device& device) {
    const std::size_t team = device.is_cpu() ? 1 : device.max_lanes();
    const std::size_t vector_floats = team == 1 ? 16 : 4,
                      vector_bytes = vector_floats * sizeof(float);
    cl::Program program(device.context(), std::string(kernels::limits_source()));
    program.build(fmt::format("-w -DTEAM={}", team).c_str());

    const std::size_t groups = std::size_t{16} * device.compute_units();
    const std::size_t bytes = std::min({device.max_buffer_bytes(), device.memory_bytes() / 8,
                                        std::uint64_t{team == 1 ? 1U : 4U} << 30});
    const DeviceMemory data(device, bytes, DeviceMemory::Use::dense);
    const DeviceMemory out(device, groups * team * vector_bytes);
    fill(DevicePtr<float>(data), 0.5F);

    const auto seconds_each = [&](const cl::Kernel& kernel, int launches) {
        const auto run = [&] {
            for (int i = 0; i < launches; i++)
                device.queue().enqueueNDRangeKernel(kernel, cl::NullRange, groups * team, team);
            device.wait_for_queue();
        };
        return best_seconds(6, run) / launches;
    };
    const auto probe = [&](const char* name, std::size_t amount) {
        cl::Kernel kernel(program, name);
        kernel.setArg(0, data.allocation()->buffer);
        kernel.setArg(1, static_cast<cl_uint>(amount));
        kernel.setArg(2, out.allocation()->buffer);
        return seconds_each(kernel, team == 1 ? 1 : 4);
    };
    const std::size_t vectors = bytes / groups / vector_bytes / (4 * team) * (4 * team);
    const std::size_t rounds = team == 1 ? 12 << 19 : 12 << 12;
    const cl::Kernel nothing(program, "probe_nothing");
    return {
        static_cast<double>(groups * vectors * vector_bytes) / probe("probe_bandwidth", vectors),
        static_cast<double>(2 * groups * team * rounds * vector_floats) /
            probe("probe_arithmetic", rounds),
        seconds_each(nothing, 200), completion_seconds(device, nothing, team)};
}

}  // namespace coild::pipe
