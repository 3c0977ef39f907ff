// A plan with audit steps around its own, and what each entry of their log means.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipe/audit/options.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// One checksum of one buffer, before or after one step.
struct Probe {
    std::string step, buffer;
    bool after = false;
    bool written = false;  ///< By this step.
    std::string writer;    ///< The last step before this one to write the buffer, if any does.

    std::uint32_t domain = 0;  ///< The rows that have it.
    std::uint32_t entry = 0;   ///< Where it is in the log, for the first row.
    bool whole = false;        ///< A tensor's, in `tensor_parts` entries that hold for all rows.
};

/// The log has the tensors' entries first, and then a run of entries for each row.
struct AuditPlan {
    std::vector<Step> steps;
    std::vector<Probe> probes;  ///< In the order of running. A row has a prefix of them.
    std::uint32_t tensor_entries = 0, row_entries = 0;
    std::uint32_t log_rows = 0;
    std::vector<std::string> last_writers;  ///< For each buffer, the last step that writes it.

    std::size_t entries(std::size_t rows) const { return tensor_entries + rows * row_entries; }
};

inline constexpr std::uint32_t tensor_parts = 64;

/// The log is the buffer after the plan's last.
inline BufferId log_buffer(const Plan& plan) {
    return static_cast<BufferId>(plan.buffers.size());
}

/// For a later stage of a split model, `last_writers` are those of the stage before.
AuditPlan add_audit(const Plan& plan, const Layout& layout, const AuditOptions& options,
                    std::vector<std::string> last_writers = {});

/// The step that checksums a buffer of weights into the log, from `entry` on.
Step audit_tensor_step(const Plan& plan, BufferId tensor, std::uint32_t entry);

}  // namespace coild::pipe
