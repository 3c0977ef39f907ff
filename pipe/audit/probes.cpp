#include "pipe/audit/probes.h"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

namespace coild::pipe {
namespace {

bool is_chosen(const Step& step, const AuditOptions& options) {
    return std::ranges::any_of(options.steps, [&](const std::string& pattern) {
        return fnmatch(pattern.c_str(), step.name.c_str(), 0) == 0;
    });
}

/// What belongs to the batch, such as its pages, differs from run to run and is never wanted.
bool is_wanted(const Buffer& buffer, const AuditOptions& options) {
    if (buffer.role == Role::weights) return options.weights;
    if (buffer.role == Role::cache) return options.cache;
    return options.activations && buffer.row_bytes != 0;
}

/// The rows that a step works on. One that goes by spans reads those of the step before it.
std::uint32_t row_domain(const Step& step, std::uint32_t previous) {
    switch (step.shape.domain) {
        case kernels::domain_once:
        case kernels::domain_spans:
            return previous;
        case kernels::domain_tiles:
            return kernels::domain_rows;
        case kernels::domain_final_tiles:
            return kernels::domain_final_rows;
        default:
            return step.shape.domain;
    }
}

Step audit_row_step(const Plan& plan, const Layout& layout, const Step& step, Operand operand,
                    std::uint32_t domain) {
    using namespace kernels;
    const Buffer& buffer = plan.buffers[operand.buffer];
    const Operand batch{step.operands[0].buffer}, data{operand.buffer};
    const Operand log{log_buffer(plan), Access::write};
    if (buffer.role == Role::cache) {
        const std::uint32_t cover = operand.access == Access::read ? cover_all : cover_own;
        return {"audit",
                {kernel_audit_cache, domain, 1, 1, 0, 0, cover, layout.kv_blocks},
                {batch, {plan.buffer_named("rows")}, {page::tables}, data, log}};
    }
    const std::size_t row_bytes = buffer.format == format_quant_blocks
                                      ? step.shape.inputs / block_inputs * sizeof(QuantBlock)
                                      : buffer.row_bytes;
    return {"audit",
            {kernel_audit_rows, domain, layout.team == 1 ? 4U : 1U, 1,
             static_cast<std::uint32_t>(row_bytes / 4), 0, buffer.format},
            {batch, data, log}};
}

/// Now that all probes are known, puts the rows' entries behind the tensors'.
void lay_out_log(AuditPlan& audit, const Layout& layout, std::uint64_t max_bytes) {
    const std::uint64_t room = max_bytes / sizeof(kernels::Checksum);
    const std::uint64_t rows =
        audit.row_entries == 0
            ? layout.max_rows
            : (room - std::min<std::uint64_t>(room, audit.tensor_entries)) / audit.row_entries;
    audit.log_rows =
        static_cast<std::uint32_t>(std::clamp<std::uint64_t>(rows, 1, layout.max_rows));
    for (Probe& probe : audit.probes) probe.entry += probe.whole ? 0 : audit.tensor_entries;
    for (Step& step : audit.steps) {
        kernels::StepShape& shape = step.shape;
        if (shape.kernel_id != kernels::kernel_audit_rows &&
            shape.kernel_id != kernels::kernel_audit_cache)
            continue;
        shape.entry += audit.tensor_entries;
        shape.outputs = audit.row_entries;
        shape.log_rows = audit.log_rows;
    }
}

}  // namespace

Step audit_tensor_step(const Plan& plan, BufferId tensor, std::uint32_t entry) {
    const Buffer& buffer = plan.buffers[tensor];
    return {"audit",
            {.kernel_id = kernels::kernel_audit_tensor,
             .domain = kernels::domain_once,
             .group = 1,
             .columns = tensor_parts,
             .inputs = static_cast<std::uint32_t>(buffer.bytes / 4),
             .mode = buffer.format,
             .entry = entry},
            {{plan.buffer_named("batch")}, {tensor}, {log_buffer(plan), Access::write}}};
}

AuditPlan add_audit(const Plan& plan, const Layout& layout, const AuditOptions& options) {
    AuditPlan audit;
    std::vector<std::string> writers(plan.buffers.size());
    std::uint32_t domain = kernels::domain_rows;
    const auto add_probes = [&](const Step& step, bool after) {
        if (!is_chosen(step, options)) return;
        for (const Operand& operand : step.operands) {
            if (&operand != &*std::ranges::find(step.operands, operand.buffer, &Operand::buffer))
                continue;  // A buffer that a step takes twice is checked once.
            const Buffer& buffer = plan.buffers[operand.buffer];
            // What a step is about to overwrite was left by some other row.
            if (!is_wanted(buffer, options) || (!after && operand.access == Access::write))
                continue;
            const bool whole = buffer.role == Role::weights;
            std::uint32_t& next = whole ? audit.tensor_entries : audit.row_entries;
            audit.probes.push_back({step.name, buffer.name, after, operand.access != Access::read,
                                    writers[operand.buffer], domain, next, whole});
            audit.steps.push_back(whole ? audit_tensor_step(plan, operand.buffer, next)
                                        : audit_row_step(plan, layout, step, operand, domain));
            audit.steps.back().shape.entry = next;
            next += whole ? tensor_parts : 1;
        }
    };
    for (const Step& step : plan.steps) {
        domain = row_domain(step, domain);
        add_probes(step, false);
        audit.steps.push_back(step);
        add_probes(step, true);
        for (const Operand& operand : step.operands)
            if (operand.access != Access::read) writers[operand.buffer] = step.name;
    }
    if (audit.probes.empty()) {
        throw std::invalid_argument(
            "No step matches the audit's patterns and uses the kinds of buffer that it asks for. "
            "Steps have names such as embed, layer0.qkv, layer0.attention and logit.");
    }
    lay_out_log(audit, layout, options.max_cycle_bytes);
    return audit;
}

}  // namespace coild::pipe
