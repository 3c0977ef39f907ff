#pragma once

#include <filesystem>

#include "model/io/progress.h"
#include "pipe/api/engine_options.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

class Device;
class WorkerPool;

struct PackOptions {
    std::filesystem::path output;
    bool no_kernels = false;  ///< Leave out all that is made for one device.
};

/// Writes the pack that a Machine with these options starts from at once. The file appears whole or
/// not at all. At most 256 MiB of weights, or else one tensor, are in memory at a time.
void write_pack(const Device& device, WorkerPool& workers, const Source& source,
                const EngineOptions& engine_options, const PackOptions& options,
                const model::Progress& progress);

}  // namespace coild::pipe
