#pragma once

#include "model/graph/graph.h"
#include "pipe/api/engine_options.h"
#include "pipe/compile/presets.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

class Device;

/// The device's type chooses the family of kernels, unless --kernels names one. Throws
/// std::invalid_argument if that name is unknown.
bool wants_cpu_kernels(const EngineOptions& options, const Device& device);

/// Sets the part of a layout that is each device's own: the family of kernels, their tiles and the
/// instructions that they use. Throws std::invalid_argument for an option that cannot work.
void choose_kernels(const model::Graph& graph, const EngineOptions& given, const Presets& presets,
                    const Device& device, Layout& layout);

/// The options' tile sizes, on top of those in the cache folder or else those of the presets.
Defines find_tuning(const EngineOptions& options, const Presets& presets, const Layout& layout);

/// Returns `value`. Throws std::invalid_argument, with `name`, unless it is 1 to `highest`.
std::uint32_t in_range(std::string_view name, std::int64_t value, std::uint32_t highest);

}  // namespace coild::pipe
