#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/tokenizer/token.h"
#include "pipe/audit/probes.h"
#include "pipe/weights/checksum.h"

namespace coild::pipe {

/// An audit's file, parsed. It takes about half as much memory as the file.
struct AuditLog {
    struct Row {
        std::uint64_t run = 0, weights_version = 0, key = 0;
        std::uint32_t position = 0;
        model::Token token = 0;
        std::vector<Checksum> sums;
        std::map<std::size_t, std::uint32_t> non_finite;  ///< By probe, where it is not 0.
    };

    std::vector<Probe> probes;
    std::vector<Row> rows;
    std::uint64_t dropped_rows = 0;
    bool finished = false;  ///< Whether it has its last line.
};

/// A last line that is cut short is left out. Throws std::runtime_error for any other damage.
AuditLog read_audit_log(const std::filesystem::path& path);

}  // namespace coild::pipe
