#include "pipe/audit/auditor.h"

#include <algorithm>

#include <xxhash.h>

namespace coild::pipe {
namespace {

std::vector<AuditPlan> audit_stages(const Machine& machine, const AuditOptions& options) {
    std::vector<AuditPlan> plans;
    std::vector<std::string> writers;
    for (const Stage& stage : machine.stages) {
        plans.push_back(add_audit(stage.plan, stage.layout, options, writers));
        writers = plans.back().last_writers;
    }
    return plans;
}

std::vector<Probe> all_probes(const std::vector<AuditPlan>& plans) {
    std::vector<Probe> probes;
    for (const AuditPlan& plan : plans)
        probes.insert(probes.end(), plan.probes.begin(), plan.probes.end());
    if (probes.empty()) {
        throw std::invalid_argument(
            "No step matches the audit's patterns and uses the kinds of buffer that it asks for. "
            "Steps have names such as embed, layer0.qkv, layer0.attention and logit.");
    }
    return probes;
}

std::vector<DeviceMemory> make_logs(const Machine& machine, const std::vector<AuditPlan>& plans) {
    std::vector<DeviceMemory> logs;
    for (std::size_t i = 0; i < plans.size(); i++)
        logs.emplace_back(machine.stages[i].device,
                          plans[i].entries(plans[i].log_rows) * sizeof(kernels::Checksum));
    return logs;
}

DeviceBytes place_of_buffer(const Stage& stage, std::string_view name) {
    return stage.arena.places()[stage.plan.buffer_named(name)];
}

}  // namespace

Auditor::Auditor(const Machine& machine, const AuditOptions& options)
    : machine_(machine),
      plans_(audit_stages(machine, options)),
      logs_(make_logs(machine, plans_)),
      log_rows_(std::ranges::min(plans_, {}, &AuditPlan::log_rows).log_rows),
      sizes_(place_of_buffer(machine.last, "sizes").as<DomainSizes>().first(1)),
      rows_(place_of_buffer(machine.last, "rows").as<kernels::Row>()),
      writer_(options, all_probes(plans_)) {}

Launches Auditor::bind(std::size_t stage, const Weights& weights) const {
    BufferPlaces places = weights.places(machine_.stages[stage].arena);
    places.emplace_back(logs_[stage]);
    return machine_.stages[stage].bind(plans_[stage].steps, places);
}

void Auditor::fetch(std::size_t stage, std::uint32_t granted_rows, AuditPages& pages,
                    Events& events) const {
    const std::uint32_t rows = std::min(granted_rows, log_rows_);
    pages.logs.resize(plans_.size());
    std::vector<kernels::Checksum>& log = pages.logs[stage];
    log.resize(plans_[stage].entries(rows));
    copy(std::span(log), DevicePtr<kernels::Checksum>(logs_[stage]).first(log.size()), &events);
    if (stage + 1 != plans_.size()) return;
    pages.rows.resize(rows);
    copy(std::span(&pages.sizes, 1), sizes_, &events);
    copy(std::span(pages.rows), rows_.first(rows), &events);
}

void Auditor::record(const AuditPages& pages, const Batch& batch, const Scheduler& scheduler,
                     const std::string& weights_version) {
    const std::uint32_t rows = pages.sizes[kernels::domain_rows];
    const std::uint32_t logged = std::min(rows, static_cast<std::uint32_t>(pages.rows.size()));
    CycleRecord record{++runs_, weights_version, {}, rows - logged};
    std::vector<Token> history;  // Up to the row's own token, which may be a draft token.
    for (std::uint32_t r = 0; r < logged; r++) {
        const kernels::Row& row = pages.rows[r];
        const auto grant = std::ranges::find(batch, row.slot, &Grant::slot);
        if (grant == batch.end()) continue;
        if (r == 0 || pages.rows[r - 1].slot != row.slot) {
            const std::span<const Token> known = scheduler.tokens(grant->id);
            history.assign(known.begin(), known.end());
        }
        if (row.position == history.size()) history.push_back(row.token);
        // A cancelled task's rows may run ahead of the last token that the host took.
        if (row.position >= history.size()) continue;
        record.rows.push_back({XXH3_64bits(history.data(), (row.position + 1) * sizeof(Token)),
                               row.position, row.token, sums_of(r, pages)});
    }
    writer_.add(std::move(record));
}

std::vector<kernels::Checksum> Auditor::sums_of(std::uint32_t row, const AuditPages& pages) const {
    std::vector<kernels::Checksum> sums;
    for (std::size_t stage = 0; stage < plans_.size(); stage++) {
        const std::span log(pages.logs[stage]);
        for (const Probe& probe : plans_[stage].probes) {
            if (row >= pages.sizes[probe.domain]) return sums;
            sums.push_back(probe.whole
                               ? add_parts(log.subspan(probe.entry, tensor_parts))
                               : log[probe.entry + std::size_t{row} * plans_[stage].row_entries]);
        }
    }
    return sums;
}

}  // namespace coild::pipe
