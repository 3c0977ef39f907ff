#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace coild::pipe {

/// The operator's choices. An empty string or a zero leaves the choice to the engine.
struct EngineOptions {
    /// An index from list_devices(), "cpu", "gpu", or part of a name; or several, with commas.
    std::string device;
    std::vector<double> device_split;  ///< Each device's share of the layers.
    std::uint32_t threads = 0;
    std::string weights;        ///< One of model::weight_format_names().
    std::string kv_type;        ///< "f32", "f16" or "q8".
    std::string storage;        ///< "shared", "private" or "managed".
    std::string kernels;        ///< Which family of kernels: "cpu" or "gpu".
    std::uint32_t context = 0;  ///< A cap on the model's context length.
    std::uint32_t depth = 2;
    std::uint32_t max_tasks = 64;
    /// The row budget of a cycle. The engine's own choice is lower while tasks decode.
    std::uint32_t max_rows = 0;
    std::uint32_t speculation = 8;  ///< Draft tokens may fill a cycle up to this many rows.
    std::string draft_weights;      ///< As `weights`, for a draft model.
    std::uint64_t kv_memory_bytes = 0;
    std::chrono::milliseconds cycle_timeout{120'000};
    std::chrono::milliseconds scrub_interval{600'000};  ///< 0 turns the scrub off.
    std::filesystem::path cache_folder;                 ///< For kernels and tuning results.
    std::map<std::string, int> tuning;  ///< Overrides the stored and the built-in tile sizes.
    /// The largest allocation that several buffers may share. With 0 each buffer has its own, so
    /// that a memory checker can see its bounds.
    std::optional<std::uint64_t> allocation_bytes;
    std::uint64_t disk_cache_bytes = 0;  ///< For prefixes, in the cache folder; 0 is off.
    bool in_background = false;  ///< Whether others are served meanwhile, so loading must give way.
    bool profiling = false;      ///< Whether the device times each launch, which slows a GPU down.
};

/// What the engine chose for a loaded model.
struct EngineInfo {
    EngineOptions options;  ///< With every choice filled in; `device` is the device's name.
    std::uint32_t context = 0;
    std::uint64_t weight_bytes = 0;
    // These two describe the weights as loaded. Pipeline::version() follows updates.
    std::string weights_version;  ///< A hash of the weights as the device holds them.
    std::string fingerprint;      ///< A hash of everything that the bits of a result depend on.
};

}  // namespace coild::pipe
