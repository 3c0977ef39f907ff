// How many blocks the KV cache has. Layers with a sliding window have blocks of their own, whose
// number does not grow with the context.
#pragma once

#include "model/graph/graph.h"
#include "pipe/api/engine_options.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

struct Devices;

/// Sets the numbers of blocks, and lowers a context that was not asked for to what they hold.
/// Throws std::invalid_argument if --kv-memory is too little for one context.
void choose_cache(const model::Graph& graph, const EngineOptions& options, const Devices& devices,
                  Layout& layout);

/// If the whole model does not fit the device, gives the KV cache what is left of nine tenths of
/// its memory. The rest of the layout must be settled.
void fit_cache_to_device(const model::Graph& graph, const Devices& devices, Layout& layout);

}  // namespace coild::pipe
