#pragma once

#include <filesystem>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"

namespace coild::pipe {

/// Whether the file starts like a pack or, should it be missing or damaged, is named like one.
bool is_pack(const std::filesystem::path& path);

/// Checks every byte of a pack and opens its model; a Machine made of that takes its weights and
/// kernels from the pack. Meanwhile it loads the driver that `options` will need. Throws
/// std::runtime_error, with the section's name, if the pack is damaged.
model::Model open_pack(const std::filesystem::path& path, const EngineOptions& options,
                       WorkerPool& workers);

}  // namespace coild::pipe
