#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "model/tokenizer/token.h"

namespace coild::pipe {

/// Where two audit logs first differ.
struct AuditDifference {
    enum class Kind {
        different_output,       ///< The step's audited inputs were the same.
        changed_between_steps,  ///< The buffer was the same when it was last written.
        changed_during_step,    ///< The step only reads the buffer.
        different_input,        ///< The step that wrote the buffer is not in both logs.
        different_weights,      ///< The two rows ran on different versions.
    };

    Kind kind = Kind::different_output;
    std::string step, buffer;
    bool after = false;
    std::string writer;  ///< The last step before this one to write the buffer, if any does.
    std::uint32_t position = 0;
    model::Token token = 0;
    std::uint64_t runs[2] = {};        ///< How many times the step had run, in each log.
    std::uint32_t non_finite[2] = {};  ///< In the buffer.
};

struct AuditDiff {
    // Rows count once, however often they were computed.
    std::uint64_t rows[2] = {};
    std::uint64_t common_rows = 0;
    std::uint64_t differing_rows = 0;
    std::uint64_t dropped_rows[2] = {};
    bool finished[2] = {};
    std::size_t common_probes = 0;
    std::optional<AuditDifference> first;

    /// A few lines for a person.
    std::string text() const;
};

/// Compares the rows and probes that both logs have. A log that is still being written will do.
/// Throws std::runtime_error for a file that is not an audit log.
AuditDiff diff_audit_logs(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace coild::pipe
