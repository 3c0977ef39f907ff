#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"
#include "pipe/program/arena.h"

namespace coild::pipe {

/// An upper bound on the size of each domain in a cycle.
using DomainSizes = std::array<std::uint32_t, kernels::domain_count>;

/// Steps bound to their memory and their program. Every kernel's arguments are set here, once.
class Launches {
public:
    /// `steps` use the variants of `plan`. If the layout is fused, a launch runs as many steps as
    /// its buffers allow; else it runs one. This does not wait for the device.
    Launches(const Device& device, const cl::Program& program, const Plan& plan,
             const Layout& layout, std::span<const Step> steps, const BufferPlaces& places);

    /// Enqueues the whole plan without waiting. Unfused, that is one event for each step.
    void enqueue(const DomainSizes& sizes, Events& events) const;

private:
    struct Launch {
        cl::Kernel kernel;
        kernels::StepParams params{};
    };

    /// The most members that a step's domain can have.
    std::size_t most_members(const kernels::StepParams& params, const DomainSizes& sizes) const;

    const Device* device_;
    std::size_t team_;
    std::size_t matmul_rows_;
    std::size_t fused_groups_;  // 0 if not fused.
    DeviceMemory entries_;
    DeviceMemory counters_;
    std::vector<Launch> launches_;
};

}  // namespace coild::pipe
