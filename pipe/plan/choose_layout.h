#pragma once

#include "model/model.h"
#include "pipe/device/device.h"
#include "pipe/engine_options.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// Settles what the options leave open. Throws std::invalid_argument for an option that cannot
/// work.
Layout choose_layout(const model::Model& model, const EngineOptions& options, const Device& device);

}  // namespace coild::pipe
