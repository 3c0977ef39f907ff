#include "pipe/audit/probes.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

namespace coild::pipe {
namespace {

bool is_chosen(const Step& step, const AuditOptions& options) {
    return std::ranges::any_of(options.steps, [&](const std::string& pattern) {
        return fnmatch(pattern.c_str(), step.name.c_str(), 0) == 0;
    });
}

/// Buffers that depend on the batch, such as the pages, differ between runs and are not audited.
bool is_wanted(const Buffer& buffer, const AuditOptions& options) {
    if (buffer.role == Role::weights) return options.weights;
    if (buffer.role == Role::cache) return options.cache;
    return options.activations && buffer.row_bytes != 0;
}

Step audit_row_step(const Plan& plan, const Layout& layout, const Step& step, Operand operand) {
    using namespace kernels;
    const Buffer& buffer = plan.buffers[operand.buffer];
    const Operand sizes{step.operands[0].buffer}, data{operand.buffer};
    const Operand log{log_buffer(plan), Access::write};
    const std::uint32_t rows = step.params.row_domain;
    StepParams params{.domain = rows, .row_domain = rows, .group = 1, .columns = 1};
    if (buffer.role == Role::cache) {
        params.mode = operand.access == Access::read ? cover_all : cover_own;
        params.context = step.params.context;
        params.kv_heads = step.params.kv_heads;
        params.window = step.params.window;
        params.table = step.params.table;
        params.kv_blocks = step.params.kv_blocks;
        const Variant variant{kernel_audit_cache, nullptr,
                              plan.variants[step.params.variant].head_width};
        return {"audit",
                plan.with_variant(variant, params),
                {sizes, {plan.buffer_named("rows")}, {page::tables}, data, log}};
    }
    params.group = layout.has_cpu_kernels() ? 4 : 1;
    params.inputs = static_cast<std::uint32_t>(buffer.row_bytes / 4);
    params.format = buffer.content;
    return {"audit", plan.with_variant({kernel_audit_rows}, params), {sizes, data, log}};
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
        kernels::StepParams& params = step.params;
        if (params.kernel_id != kernels::kernel_audit_rows &&
            params.kernel_id != kernels::kernel_audit_cache)
            continue;
        params.entry += audit.tensor_entries;
        params.outputs = audit.row_entries;
        params.log_rows = audit.log_rows;
    }
}

}  // namespace

Step audit_tensor_step(const Plan& plan, BufferId tensor, std::uint32_t entry) {
    const Buffer& buffer = plan.buffers[tensor];
    return {"audit",
            plan.with_variant({kernels::kernel_audit_tensor},
                              {.domain = kernels::domain_once,
                               .group = 1,
                               .columns = tensor_parts,
                               .inputs = static_cast<std::uint32_t>(buffer.bytes / 4),
                               .format = buffer.content,
                               .entry = entry}),
            {{plan.buffer_named("sizes")}, {tensor}, {log_buffer(plan), Access::write}}};
}

AuditPlan add_audit(const Plan& plan, const Layout& layout, const AuditOptions& options,
                    std::vector<std::string> last_writers) {
    AuditPlan audit{.last_writers = std::move(last_writers)};
    std::vector<std::string>& writers = audit.last_writers;
    writers.resize(std::max(writers.size(), plan.buffers.size()));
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
                                    writers[operand.buffer], step.params.row_domain, next, whole});
            audit.steps.push_back(whole ? audit_tensor_step(plan, operand.buffer, next)
                                        : audit_row_step(plan, layout, step, operand));
            audit.steps.back().params.entry = next;
            next += whole ? tensor_parts : 1;
        }
    };
    for (auto next = plan.steps.begin(); next != plan.steps.end();) {
        const Step& step = *next++;
        add_probes(step, false);
        audit.steps.push_back(step);
        // Which rows attention leaves to its merge depends on the load, so the two count as one.
        if (step.params.kernel_id == kernels::kernel_attention) audit.steps.push_back(*next++);
        add_probes(step, true);
        for (const Operand& operand : step.operands)
            if (operand.access != Access::read) writers[operand.buffer] = step.name;
    }
    lay_out_log(audit, layout, options.max_cycle_bytes);
    return audit;
}

}  // namespace coild::pipe
