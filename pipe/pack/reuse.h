// From a pack's sections to a plan's buffers.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipe/pack/pack.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {

/// Points the recipes at the pack. A buffer that it holds as it is comes from the disk. Any other
/// quantised matrix is repacked from the pack's integers and scales, without loss.
void reuse_packed_buffers(const std::shared_ptr<const Pack>& pack, const Plan& plan,
                          const std::vector<float>& balance_factors, std::span<Recipe*> recipes);

}  // namespace coild::pipe
