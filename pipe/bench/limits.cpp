#include "pipe/bench/limits.h"

#include <algorithm>

#include "pipe/device/transfer.h"

namespace coild::pipe {

DeviceLimits measure_limits(const Machine& machine) {
    const Device& device = machine.device;
    const std::size_t team = machine.layout.team, vector_floats = team == 1 ? 16 : 4;
    const std::size_t groups = std::size_t{16} * device.compute_units();
    const std::size_t bytes =
        std::min({device.max_buffer_bytes(), device.memory_bytes() / 8, std::uint64_t{1} << 30});
    const DeviceMemory data(device, bytes, DeviceMemory::Use::dense);
    const DeviceMemory out(device, groups * team * vector_floats * sizeof(float));
    fill(DevicePtr<float>(data), 0.5F);

    const auto best_seconds = [&](const char* name, std::size_t amount) {
        cl::Kernel kernel(machine.program, name);
        kernel.setArg(0, data.allocation()->buffer);
        kernel.setArg(1, static_cast<cl_uint>(amount));
        kernel.setArg(2, out.allocation()->buffer);
        cl_ulong best_ns = UINT64_MAX;
        for (int run = 0; run < 6; run++) {
            cl::Event event;
            device.queue().enqueueNDRangeKernel(kernel, cl::NullRange, groups * team, team, nullptr,
                                                &event);
            event.wait();
            best_ns = std::min(best_ns, event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                            event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
        }
        return static_cast<double>(best_ns) * 1e-9;
    };
    const std::size_t vectors = bytes / groups / (vector_floats * sizeof(float)) / 4 * 4;
    const std::size_t rounds = team == 1 ? 12 << 19 : 12 << 12;
    return {static_cast<double>(groups * vectors * vector_floats * sizeof(float)) /
                best_seconds("probe_bandwidth", vectors),
            static_cast<double>(2 * groups * team * rounds * vector_floats) /
                best_seconds("probe_arithmetic", rounds)};
}

}  // namespace coild::pipe
