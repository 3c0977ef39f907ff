#include "pipe/bench/profile.h"

#include <algorithm>
#include <utility>

#include "pipe/exec/cycle.h"
#include "pipe/program/program.h"

namespace coild::pipe {
namespace {

void add_work(StepProfile& profile, const Step& step, const Machine& machine, const Batch& batch) {
    const kernels::StepParams& params = step.params;
    const bool logit_rows_only = params.row_domain != kernels::domain_rows;
    double rows = 0, keys = 0, row_keys = 0;
    for (const Grant& grant : batch) {
        const double count = logit_rows_only ? grant.logit_rows : grant.rows;
        rows += count;
        keys += count != 0 ? grant.min_position : 0;
        row_keys += count * (grant.min_position - (count - 1) / 2);
    }
    if (rows == 0) return;
    if (params.kernel_id == kernels::kernel_experts) rows *= params.chosen;
    profile.bytes += rows * (params.inputs + params.outputs) * sizeof(float);
    if (params.kernel_id == kernels::kernel_matmul || params.kernel_id == kernels::kernel_experts) {
        // The host does not know the routes, so it takes the pairs to be spread evenly.
        const double share_read = params.experts == 0 ? 1 : std::min(rows / params.experts, 1.0);
        for (const Operand& operand : step.operands) {
            const Buffer& buffer = machine.plan.buffers[operand.buffer];
            if (buffer.role == Role::weights)
                profile.bytes += share_read * static_cast<double>(buffer.bytes);
        }
        profile.flops += 2 * rows * params.inputs * params.width;
    } else if (params.kernel_id == kernels::kernel_attention) {
        const std::size_t block_bytes = machine.layout.kv_block_bytes(
            params.kv_heads, machine.plan.variants[params.variant].head_width);
        profile.bytes += keys * static_cast<double>(block_bytes) / int{kernels::kv_block_tokens};
        profile.flops += 4 * row_keys * params.width;
    }
}

}  // namespace

std::vector<StepProfile> profile_steps(Machine& machine, const Workload& workload,
                                       std::vector<TraceEvent>& trace) {
    std::vector<StepProfile> profiles;
    std::vector<std::size_t> profile_of_step;
    for (const Step& step : machine.plan.steps) {
        const std::string name = step.name.substr(step.name.find('.') + 1);
        auto found = std::ranges::find(profiles, name, &StepProfile::name);
        if (found == profiles.end()) found = profiles.insert(found, {name});
        profile_of_step.push_back(found - profiles.begin());
    }

    const bool fused = std::exchange(machine.layout.fused, false);
    cl::Program serving = machine.program;
    if (fused) machine.program = build_program(machine.device, {machine.plan, machine.layout});
    machine.warm_up();
    run_tasks(machine, workload.tasks, [&](const Cycle& cycle) {
        const auto in_prompt = [&](const Grant& grant) {
            return grant.min_position <= workload.tasks[0].prompt.size();
        };
        if (workload.decoding && std::ranges::any_of(cycle.batch(), in_prompt)) return;
        for (std::size_t s = 0; s < machine.plan.steps.size(); s++) {
            const cl::Event& event = cycle.launch_events()[s];
            const Step& step = machine.plan.steps[s];
            trace.push_back({step.name, cycle.number(),
                             event.getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                             event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
            StepProfile& profile = profiles[profile_of_step[s]];
            profile.seconds +=
                static_cast<double>(trace.back().end_ns - trace.back().start_ns) * 1e-9;
            add_work(profile, step, machine, cycle.batch());
        }
    });
    machine.layout.fused = fused;
    machine.program = std::move(serving);
    return profiles;
}

}  // namespace coild::pipe
