#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace coild::pipe {

struct AuditOptions {
    std::filesystem::path file;           ///< It must not exist yet.
    std::vector<std::string> steps{"*"};  ///< Shell patterns for the names of the steps to wrap.
    bool activations = true;
    bool cache = false;    ///< The keys and values that a row stores and attends to.
    bool weights = false;  ///< Every tensor that a step reads, in every cycle.
    std::uint64_t max_file_bytes = std::uint64_t{1} << 30;
    std::uint64_t max_cycle_bytes = 16 << 20;  ///< For the log on the device.
    std::string model;                         ///< Its name, for the file's header.
};

struct AuditStats {
    std::uint64_t rows = 0;          ///< In the file.
    std::uint64_t dropped_rows = 0;  ///< Left out because a log was full.
    std::uint64_t non_finite = 0;    ///< NaN and infinite values, over all entries.
    std::string problem;             ///< Why rows were first dropped.
};

}  // namespace coild::pipe
