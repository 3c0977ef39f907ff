// From a pack's sections to a plan's buffers.
#pragma once

#include <memory>
#include <vector>

#include "model/io/progress.h"
#include "pipe/async/worker_pool.h"
#include "pipe/pack/pack.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {

/// The factors that the plan's head is balanced by; none if it is not.
std::vector<float> head_factors(const model::Model& model, const Plan& plan);

/// As make_recipes(), for a model from anywhere. A buffer that a pack holds as it is comes from the
/// disk, and any other is repacked without loss. One that an update makes non-finite is refused.
std::vector<Recipe> recipes_for(const model::Model& model, const Plan& plan);

/// As load_weights(). On shared storage, the buffers that the pack holds as they are stay where
/// they are: the file is mapped, in ranges of up to `allocation_bytes`.
Weights load_pack_weights(const std::shared_ptr<const Pack>& pack, const model::Model& model,
                          const Device& device, WorkerPool& workers, const Plan& plan,
                          std::size_t allocation_bytes, const model::Progress& progress);

}  // namespace coild::pipe
