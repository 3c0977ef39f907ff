#include "pipe/bench/profile.h"

#include <algorithm>
#include <utility>

#include "pipe/exec/cycle.h"
#include "pipe/program/program.h"

namespace coild::pipe {
namespace {

void add_work(StepProfile& profile, const Step& step, const Stage& stage, const Batch& batch) {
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
    const Variant& variant = stage.plan.variants[params.variant];
    if (params.experts != 0 && variant.format != nullptr) rows *= params.chosen;
    profile.bytes += rows * (params.inputs + params.outputs) * sizeof(float);
    if (variant.format != nullptr && params.kernel_id != kernels::kernel_embed) {
        // The host does not know the routes, so it takes the pairs to be spread evenly.
        const double share_read = params.experts == 0 ? 1 : std::min(rows / params.experts, 1.0);
        for (const Operand& operand : step.operands) {
            const Buffer& buffer = stage.plan.buffers[operand.buffer];
            if (buffer.role == Role::weights)
                profile.bytes += share_read * static_cast<double>(buffer.bytes);
        }
        profile.flops += 2 * rows * params.inputs * (params.width + params.second_width);
    } else if (params.kernel_id == kernels::kernel_attention) {
        const std::size_t block_bytes =
            stage.layout.kv_block_bytes(params.kv_heads, variant.head_width);
        profile.bytes += keys * static_cast<double>(block_bytes) / int{kernels::kv_block_tokens};
        profile.flops += 4 * row_keys * params.width;
    }
}

}  // namespace

std::vector<StepProfile> profile_steps(Machine& machine, const Workload& workload,
                                       std::vector<TraceEvent>& trace) {
    if (machine.stages.size() != 1)
        throw std::invalid_argument("A profile is of one device. Give --device just one.");
    Stage& stage = machine.last;
    const bool fused = std::exchange(stage.layout.fused, false);
    cl::Program serving = stage.program;
    if (fused) stage.program = build_program(stage.device, {stage.plan, stage.layout});
    machine.warm_up();

    std::vector<StepProfile> profiles;
    run_tasks(machine, workload.tasks, [&](const Cycle& cycle) {
        const auto in_prompt = [&](const Grant& grant) {
            return grant.min_position <= workload.tasks[0].prompt.size();
        };
        if (workload.decoding && std::ranges::any_of(cycle.batch(), in_prompt)) return;
        for (const auto& [step, event] : cycle.timed_launches()) {
            trace.push_back({step->name, cycle.number(),
                             event.getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                             event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
            const std::string name = step->name.substr(step->name.find('.') + 1);
            auto profile = std::ranges::find(profiles, name, &StepProfile::name);
            if (profile == profiles.end()) profile = profiles.insert(profile, {name});
            profile->seconds +=
                static_cast<double>(trace.back().end_ns - trace.back().start_ns) * 1e-9;
            add_work(*profile, *step, stage, cycle.batch());
        }
    });
    stage.layout.fused = fused;
    stage.program = std::move(serving);
    return profiles;
}

}  // namespace coild::pipe
