// Tile sizes that won on this device, kept in the cache folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/graph/graph.h"
#include "pipe/device/device.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// The changes worth trying, each by itself on top of the best so far.
std::vector<Defines> tuning_candidates(const Layout& layout);

/// Stands for the device, the number of threads, the model's graph and formats, and the kernels.
std::string tuning_key(const Device& device, const model::Graph& graph, const Layout& layout);

std::filesystem::path tuning_file(const std::filesystem::path& cache_folder,
                                  const std::string& key);

/// Nothing if there is no file. One that is damaged, or has a value that no candidate has, is
/// passed over with a warning.
std::optional<Defines> read_tuning(const std::filesystem::path& file, const Layout& layout);

std::string tuning_json(const Defines& tuning);

}  // namespace coild::pipe
