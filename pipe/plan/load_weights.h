#pragma once

#include <string>

#include "model/model.h"
#include "model/progress.h"
#include "pipe/plan/arena.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// Converts the model's tensors into the plan's buffers, and returns a digest of them all.
std::string load_weights(const model::Model& model, const Plan& plan, const Arena& arena,
                         const model::Progress& progress);

}  // namespace coild::pipe
