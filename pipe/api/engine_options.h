#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace coild::pipe {

/// The operator's choices. An empty string or a zero leaves the choice to the engine.
struct EngineOptions {
    std::string device;  ///< An index from list_devices(), "cpu", "gpu", or part of a name.
    std::uint32_t threads = 0;
    std::string weights;        ///< One of model::weight_format_names().
    std::string kv_type;        ///< "f32" or "f16".
    std::string storage;        ///< "shared", "private" or "managed".
    std::string kernels;        ///< Their shape: "cpu" or "gpu".
    std::uint32_t context = 0;  ///< A cap on the model's.
    std::uint32_t depth = 2;
    std::uint32_t max_tasks = 64;
    std::uint32_t max_rows = 128;   ///< The row budget of a cycle.
    std::uint32_t speculation = 8;  ///< Guesses may fill a cycle up to this many rows; 0 is none.
    std::uint64_t kv_memory_bytes = 0;
    std::chrono::milliseconds cycle_timeout{120'000};
    std::chrono::milliseconds scrub_interval{600'000};  ///< 0 is never.
    std::filesystem::path cache_folder;                 ///< For kernels and tuning results.
    std::map<std::string, int> tuning;  ///< Overrides the stored and the built-in tile shapes.
    /// The most that buffers may share of one allocation. With 0, a memory checker sees each alone.
    std::optional<std::uint64_t> allocation_bytes;
};

/// What the engine settled on.
struct EngineInfo {
    EngineOptions options;  ///< With every choice filled in; `device` is the device's name.
    std::uint32_t context = 0;
    std::uint64_t weight_bytes = 0;
    // Both are as of the start; Pipeline::version() follows updates.
    std::string weights_version;  ///< A hash of the weights as the device holds them.
    std::string fingerprint;      ///< A hash of everything that the bits of a result depend on.
};

}  // namespace coild::pipe
