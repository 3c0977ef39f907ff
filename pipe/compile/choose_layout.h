#pragma once

#include <vector>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/compile/presets.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

struct Devices;

/// What is served together with a model.
struct Companions {
    std::vector<AdapterRanks> adapters;
    const model::Graph* draft = nullptr;
};

/// Settles what the options leave open. Throws std::invalid_argument for an option that cannot
/// work. The weights' formats follow those of `tensors`, and the kernels are the last device's.
Layout choose_layout(const model::Model& model, const model::Checkpoint& tensors,
                     const EngineOptions& given, const Devices& devices, const Presets& presets,
                     const Companions& companions);

}  // namespace coild::pipe
