#include "pipe/program/launches.h"

#include <algorithm>

#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

using BoundBuffers = std::vector<const DeviceMemory::Allocation*>;

/// Describes a step for the device, and adds its allocations to `bound`. If `shared`, operands in
/// one allocation use one kernel argument. Otherwise operand i gets argument i.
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
                   const Layout& layout, std::span<const Step> steps, const BufferPlaces& places,
                   std::span<const Shortcut> shortcuts)
    : device_(&device),
      team_(layout.team),
      matmul_rows_(layout.matmul_rows),
      // A driver may hand one thread several work-groups at once. With spare ones, every thread
      // gets some; the spares run last and find nothing to do.
      fused_groups_(layout.fused ? std::size_t{3} * device.compute_units() : 0) {
    if (layout.fused) {
        bind_fused(program, steps, places);
        return;
    }
    const auto bind_each = [&](std::uint32_t rows, std::span<const Step> list) {
        const auto [launches, is_new] = launches_.try_emplace(rows);
        for (const Step& step : is_new ? list : std::span<const Step>()) {
            BoundBuffers bound;
            const kernels::StepEntry entry = bind_step(step, places, bound, false);
            const std::string name = "step_" + plan.variants.at(step.params.variant).name();
            cl::Kernel kernel(program, name.c_str());
            const cl_uint operands = operand_count(step.params.kernel_id) + 1;
            for (cl_uint i = 0; i < operands; i++) kernel.setArg(i, bound.at(i)->buffer);
            kernel.setArg(operands, entry);
            launches->second.push_back({std::move(kernel), step.params, &step});
        }
    };
    for (const Shortcut& shortcut : shortcuts) bind_each(shortcut.most_rows, shortcut.steps);
    bind_each(UINT32_MAX, steps);
}

void Launches::bind_fused(const cl::Program& program, std::span<const Step> steps,
                          const BufferPlaces& places) {
    const cl_uint shares = std::min<cl_uint>(device_->compute_units(), kernels::max_shares);
    std::vector<Launch>& launches = launches_[UINT32_MAX];
    std::vector<kernels::StepEntry> entries;
    while (entries.size() < steps.size()) {
        const std::size_t first = entries.size();
        BoundBuffers bound;
        while (entries.size() < steps.size()) {
            BoundBuffers more = bound;
            const auto entry = bind_step(steps[entries.size()], places, more, true);
            if (more.size() > kernels::max_buffers) break;
            entries.push_back(entry);
            bound = std::move(more);
        }

        cl::Kernel kernel(program, "run_steps");
        cl_uint argument = 0;
        bound.resize(kernels::max_buffers, bound.front());
        for (const auto* allocation : bound) kernel.setArg(argument++, allocation->buffer);
        argument++;  // The entries follow below.
        kernel.setArg(argument++, static_cast<cl_uint>(first));
        kernel.setArg(argument++, static_cast<cl_uint>(entries.size() - first));
        kernel.setArg(argument++, static_cast<cl_uint>(launches.size()));
        kernel.setArg(argument, shares);
        launches.push_back({std::move(kernel), steps[first].params, &steps[first]});
    }
    entries_ = DeviceMemory::holding(*device_, std::as_bytes(std::span(entries)));
    const std::size_t counters = (entries.size() + launches.size()) * (shares + 1);
    counters_ = DeviceMemory(*device_, counters * kernels::counter_words * sizeof(cl_uint));
    for (Launch& launch : launches) {
        launch.kernel.setArg(kernels::max_buffers, entries_.allocation()->buffer);
        launch.kernel.setArg(launch.kernel.getInfo<CL_KERNEL_NUM_ARGS>() - 1,
                             counters_.allocation()->buffer);
    }
}

std::size_t Launches::max_work_groups(const kernels::StepParams& params,
                                      const DomainSizes& sizes) const {
    if (fused_groups_ != 0) return fused_groups_;
    // Only the device learns how the rows are routed. Each expert has at most one group that is not
    // full, and no group is empty.
    const std::size_t pairs = std::size_t{sizes.at(params.row_domain)} * params.chosen;
    const std::size_t members = params.domain < kernels::domain_count
                                    ? sizes.at(params.domain)
                                    : std::min(pairs, params.experts + pairs / matmul_rows_);
    return (members + params.group - 1) / params.group * params.columns;
}

void Launches::enqueue(const DomainSizes& sizes, Events& events,
                       std::vector<TimedLaunch>* timed) const {
    fill(DevicePtr<cl_uint16>(counters_), cl_uint16{}, &events);
    const bool times = timed != nullptr && device_->is_profiling();
    const std::vector<Launch>& launches =
        launches_.lower_bound(sizes[kernels::domain_rows])->second;
    for (const Launch& launch : launches) {
        const bool is_last = &launch == &launches.back();
        const std::size_t groups = max_work_groups(launch.params, sizes);
        if (groups == 0 && !is_last) continue;
        cl::Event event;
        device_->queue().enqueueNDRangeKernel(launch.kernel, cl::NullRange,
                                              std::max<std::size_t>(groups, 1) * team_, team_,
                                              nullptr, times || is_last ? &event : nullptr);
        if (times) timed->push_back({launch.step, event});
        if (is_last) events.push_back(std::move(event));
    }
}

}  // namespace coild::pipe
