#include "pipe/program/launches.h"

#include <algorithm>

#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

using BoundBuffers = std::vector<const DeviceMemory::Allocation*>;

/// Describes a step, adding the buffers that it needs to `bound`. Unless they may be `shared`,
/// operand i gets buffer i.
kernels::StepEntry bind_step(const Step& step, const BufferPlaces& places, BoundBuffers& bound,
                             bool shared) {
    kernels::StepEntry entry{step.params, {}, {}};
    for (std::size_t i = 0; i < step.operands.size(); i++) {
        const DeviceBytes place = places.at(step.operands[i].buffer);
        auto found = shared ? std::ranges::find(bound, place.allocation()) : bound.end();
        if (found == bound.end()) found = bound.insert(found, place.allocation());
        entry.buffers[i] = static_cast<std::uint32_t>(found - bound.begin());
        entry.offsets[i] = place.offset_bytes() + step.operands[i].offset_bytes;
    }
    return entry;
}

}  // namespace

Launches::Launches(const Device& device, const cl::Program& program, const Plan& plan,
                   const Layout& layout, std::span<const Step> steps, const BufferPlaces& places)
    : device_(&device),
      team_(layout.team),
      matmul_rows_(layout.matmul_rows),
      // A driver may hand one thread several work-groups at once. With spare ones, every thread
      // gets some; the spares run last and find nothing to do.
      fused_groups_(layout.fused ? std::size_t{3} * device.compute_units() : 0) {
    const bool fused = layout.fused;
    const cl_uint shares = std::min<cl_uint>(device.compute_units(), kernels::max_shares);
    std::vector<kernels::StepEntry> entries;
    while (entries.size() < steps.size()) {
        const std::size_t first = entries.size();
        BoundBuffers bound;
        do {
            BoundBuffers more = bound;
            const auto entry = bind_step(steps[entries.size()], places, more, fused);
            if (more.size() > kernels::max_buffers) break;
            entries.push_back(entry);
            bound = std::move(more);
        } while (fused && entries.size() < steps.size());

        const kernels::StepParams& params = steps[first].params;
        const std::string name =
            fused ? "run_steps" : "step_" + plan.variants.at(params.variant).name();
        cl::Kernel kernel(program, name.c_str());
        cl_uint argument = 0;
        bound.resize(kernels::max_buffers, bound.front());
        for (const auto* allocation : bound) kernel.setArg(argument++, allocation->buffer);
        argument++;  // The entries follow below.
        kernel.setArg(argument++, static_cast<cl_uint>(first));
        if (fused) {
            kernel.setArg(argument++, static_cast<cl_uint>(entries.size() - first));
            kernel.setArg(argument++, static_cast<cl_uint>(launches_.size()));
            kernel.setArg(argument, shares);
        }
        launches_.push_back({std::move(kernel), params});
    }
    entries_ = DeviceMemory::holding(device, std::as_bytes(std::span(entries)));
    for (Launch& launch : launches_)
        launch.kernel.setArg(kernels::max_buffers, entries_.allocation()->buffer);
    if (!fused) return;

    const std::size_t counters = (entries.size() + launches_.size()) * (shares + 1);
    counters_ = DeviceMemory(device, counters * kernels::counter_words * sizeof(cl_uint));
    for (Launch& launch : launches_)
        launch.kernel.setArg(launch.kernel.getInfo<CL_KERNEL_NUM_ARGS>() - 1,
                             counters_.allocation()->buffer);
}

std::size_t Launches::most_members(const kernels::StepParams& params,
                                   const DomainSizes& sizes) const {
    if (params.domain < kernels::domain_count) return sizes.at(params.domain);
    // Only the device learns how the rows are routed. Each expert has at most one group that is not
    // full, and no group is empty.
    const std::size_t pairs = std::size_t{sizes.at(params.row_domain)} * params.chosen;
    return std::min(pairs, params.experts + pairs / matmul_rows_);
}

void Launches::enqueue(const DomainSizes& sizes, Events& events) const {
    fill(DevicePtr<cl_uint16>(counters_), cl_uint16{}, &events);
    for (const Launch& launch : launches_) {
        const kernels::StepParams& params = launch.params;
        const std::size_t items =
            (most_members(params, sizes) + params.group - 1) / params.group * params.columns;
        const std::size_t groups =
            fused_groups_ != 0 ? fused_groups_ : std::max<std::size_t>(items, 1);
        cl::Event event;
        device_->queue().enqueueNDRangeKernel(launch.kernel, cl::NullRange, groups * team_, team_,
                                              nullptr, &event);
        events.push_back(std::move(event));
    }
}

}  // namespace coild::pipe
