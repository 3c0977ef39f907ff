#pragma once

#include <filesystem>
#include <ostream>

#include "pipe/weights/source.h"

namespace coild::pipe {

class Device;

/// Checks every byte of a pack and prints what it holds, its model's graph and its stored plan, as
/// text or as one JSON object. It needs no device, and runs nothing from the pack.
void inspect_pack(const std::filesystem::path& path, bool json, std::ostream& out);

/// Prints a model's graph, and the plan that it would get on this device. It loads no weights and
/// compiles no kernels.
void inspect_model(const Source& source, const Device& device, const EngineOptions& options,
                   bool json, std::ostream& out);

}  // namespace coild::pipe
