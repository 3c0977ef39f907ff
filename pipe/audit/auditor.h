#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipe/audit/log_writer.h"
#include "pipe/audit/probes.h"
#include "pipe/machine/machine.h"
#include "pipe/scheduler/scheduler.h"

namespace coild::pipe {

/// The host's copy of what the audit steps of one cycle wrote, and of the rows that it is about.
struct AuditPages {
    DomainSizes sizes{};
    std::vector<kernels::Row> rows;
    std::vector<std::vector<kernels::Checksum>> logs;  ///< Of each stage.
};

/// One audit, from being turned on to being turned off.
class Auditor {
public:
    /// Throws std::invalid_argument for bad options, and std::runtime_error if the file cannot be
    /// made.
    Auditor(const Machine& machine, const AuditOptions& options);

    /// A stage's audited plan, on these weights.
    Launches bind(std::size_t stage, const Weights& weights) const;

    /// Enqueues the reading of a stage's log, behind its launches.
    void fetch(std::size_t stage, std::uint32_t granted_rows, AuditPages& pages,
               Events& events) const;

    /// Writes down a cycle that has come back, before the scheduler retires it.
    void record(const AuditPages& pages, const Batch& batch, const Scheduler& scheduler,
                const std::string& weights_version);

    AuditLogWriter& writer() { return writer_; }

private:
    std::vector<kernels::Checksum> sums_of(std::uint32_t row, const AuditPages& pages) const;

    const Machine& machine_;
    std::vector<AuditPlan> plans_;    // One for each stage.
    std::vector<DeviceMemory> logs_;  // One for each stage.
    std::uint32_t log_rows_;          // How many rows every log has room for.
    DevicePtr<DomainSizes> sizes_;    // These two are what the last stage's `gather` writes.
    DevicePtr<kernels::Row> rows_;
    AuditLogWriter writer_;
    std::uint64_t runs_ = 0;
};

}  // namespace coild::pipe
