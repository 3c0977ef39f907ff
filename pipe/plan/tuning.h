// Tile shapes that won on this device, kept in the cache folder.
#pragma once

#include <filesystem>
#include <vector>

#include "pipe/device/device.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// The changes worth trying, each by itself on top of the best so far.
std::vector<Defines> tuning_candidates(const Layout& layout);

/// A file for each device, number of threads, model shape, format and version of the kernels.
std::filesystem::path tuning_file(const std::filesystem::path& cache_folder, const Device& device,
                                  const Layout& layout);

/// Empty if there is no file. One that is damaged, or has a value that no candidate has, is passed
/// over with a warning.
Defines read_tuning(const std::filesystem::path& file, const Layout& layout);

/// Replaces the file whole or not at all.
void write_tuning(const std::filesystem::path& file, const Defines& tuning);

}  // namespace coild::pipe
