#pragma once

#include <filesystem>
#include <string>

#include "model/hub/hub.h"
#include "model/io/progress.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// Checks every byte of a pack and opens it. Meanwhile it loads the driver that `options` will
/// need. Throws std::runtime_error, with the section's name, if the pack is damaged.
Source open_pack(const std::filesystem::path& path, const EngineOptions& options,
                 WorkerPool& workers);

/// Opens whatever `--model` can name: a pack, a folder, a GGUF file or a model on the hub.
Source open_source(const std::string& name, const std::string& revision,
                   const EngineOptions& options, WorkerPool& workers,
                   const model::Progress& progress, model::Fetch fetch = model::Fetch::if_missing);

}  // namespace coild::pipe
