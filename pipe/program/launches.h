#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"
#include "pipe/program/arena.h"

namespace coild::pipe {

/// An upper bound on the size of each domain in a cycle.
using DomainSizes = std::array<std::uint32_t, kernels::domain_count>;

/// A launch on a device that is profiling.
struct TimedLaunch {
    const Step* step;
    cl::Event event;
};

/// Steps bound to their memory and their program. Every kernel's arguments are set here, once.
class Launches {
public:
    /// `steps` and `shortcuts` use the variants of `plan`. If the layout is fused, a launch runs as
    /// many steps as its buffers allow; else it runs one. This does not wait for the device.
    Launches(const Device& device, const cl::Program& program, const Plan& plan,
             const Layout& layout, std::span<const Step> steps, const BufferPlaces& places,
             std::span<const Shortcut> shortcuts = {});

    /// Enqueues the steps, or the first shortcut for so many rows, without waiting. Only the last
    /// launch gets an event, unless the device is profiling. Then all are added to `timed`, which
    /// points into the steps that this was made from.
    void enqueue(const DomainSizes& sizes, Events& events,
                 std::vector<TimedLaunch>* timed = nullptr) const;

private:
    struct Launch {
        cl::Kernel kernel;
        kernels::StepParams params{};
        const Step* step = nullptr;
    };

    void bind_fused(const cl::Program& program, std::span<const Step> steps,
                    const BufferPlaces& places);

    /// The most work-groups that a launch can need.
    std::size_t max_work_groups(const kernels::StepParams& params, const DomainSizes& sizes) const;

    const Device* device_;
    std::size_t team_;
    std::size_t matmul_rows_;
    std::size_t fused_groups_;  // 0 if not fused.
    DeviceMemory entries_;
    DeviceMemory counters_;
    std::map<std::uint32_t, std::vector<Launch>> launches_;  // By the most rows that they are for.
};

}  // namespace coild::pipe
