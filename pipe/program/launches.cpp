#include "pipe/program/launches.h"

#include <algorithm>

#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

using BoundBuffers = std::vector<const DeviceMemory::Allocation*>;

/// Describes a step, adding the buffers that it needs to `bound`. Unless they may be `shared`,
/// operand i gets buffer i.
kernels::StepEntry bind_step(const Step& step, const BufferViews& places, BoundBuffers& bound,
                             bool shared) {
    kernels::StepEntry entry{step.shape, {}, {}};
    for (std::size_t i = 0; i < step.operands.size(); i++) {
        const DeviceBytes place = places.at(step.operands[i].buffer);
        auto found = shared ? std::ranges::find(bound, place.allocation()) : bound.end();
        if (found == bound.end()) found = bound.insert(found, place.allocation());
        entry.buffers[i] = static_cast<std::uint32_t>(found - bound.begin());
        entry.offsets[i] = place.offset_bytes();
    }
    return entry;
}

}  // namespace

Launches::Launches(const Device& device, const cl::Program& program, std::span<const Step> steps,
                   const BufferViews& places, std::uint32_t team, bool fused)
    : device_(&device),
      team_(team),
      // A driver may hand one thread several work-groups at once. With spare ones, every thread
      // gets some; the spares run last and find nothing to do.
      fused_groups_(fused ? std::size_t{3} * device.compute_units() : 0) {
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

        const kernels::StepShape& shape = steps[first].shape;
        const std::string name =
            fused ? "run_steps" : "step_" + std::string(kernel_name(shape.kernel_id));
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
        launches_.push_back({std::move(kernel), shape});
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

void Launches::enqueue(const DomainSizes& sizes, Events& events) const {
    fill(DevicePtr<cl_uint16>(counters_), cl_uint16{}, &events);
    for (const Launch& launch : launches_) {
        const kernels::StepShape& shape = launch.shape;
        const std::size_t items =
            std::size_t{(sizes.at(shape.domain) + shape.group - 1) / shape.group} * shape.columns;
        const std::size_t groups =
            fused_groups_ != 0 ? fused_groups_ : std::max<std::size_t>(items, 1);
        cl::Event event;
        device_->queue().enqueueNDRangeKernel(launch.kernel, cl::NullRange, groups * team_, team_,
                                              nullptr, &event);
        events.push_back(std::move(event));
    }
}

}  // namespace coild::pipe
