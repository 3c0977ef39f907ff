#include "pipe/audit/auditor.h"

#include <algorithm>

#include <xxhash.h>

namespace coild::pipe {

Auditor::Auditor(const Machine& machine, const AuditOptions& options)
    : machine_(machine),
      plan_(add_audit(machine.plan, machine.layout, options)),
      sizes_(machine.arena.places()[machine.plan.buffer_named("sizes")].as<DomainSizes>().first(1)),
      rows_(machine.arena.places()[machine.plan.buffer_named("rows")].as<kernels::Row>()),
      log_(machine.device, plan_.entries(plan_.log_rows) * sizeof(kernels::Checksum)),
      writer_(options, plan_.probes) {}

Launches Auditor::bind(const Weights& weights) const {
    BufferPlaces places = weights.places(machine_.arena);
    places.emplace_back(log_);
    return machine_.bind(plan_.steps, places);
}

void Auditor::fetch(std::uint32_t granted_rows, AuditPages& pages, Events& events) const {
    const std::uint32_t rows = std::min(granted_rows, plan_.log_rows);
    pages.rows.resize(rows);
    pages.log.resize(plan_.entries(rows));
    copy(std::span(&pages.sizes, 1), sizes_, &events);
    copy(std::span(pages.rows), rows_.first(rows), &events);
    copy(std::span(pages.log), DevicePtr<kernels::Checksum>(log_).first(pages.log.size()), &events);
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
    sums.reserve(plan_.probes.size());
    for (const Probe& probe : plan_.probes) {
        if (row >= pages.sizes[probe.domain]) break;
        sums.push_back(probe.whole
                           ? add_parts(std::span(pages.log).subspan(probe.entry, tensor_parts))
                           : pages.log[probe.entry + std::size_t{row} * plan_.row_entries]);
    }
    return sums;
}

}  // namespace coild::pipe
