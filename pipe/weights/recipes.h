#pragma once

#include <string>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"
#include "pipe/plan/plan.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// How one of a plan's buffers is made from a checkpoint.
struct Recipe {
    BufferId buffer = 0;
    model::MatrixFormat format;
    std::vector<std::string> sources;  ///< Every tensor that it depends on.
    ReadTensor read;                   ///< It refers to nothing that it does not own.
};

/// One for each buffer of weights, in the plan's order.
std::vector<Recipe> make_recipes(const model::Network& network, const model::Checkpoint& checkpoint,
                                 const Plan& plan);

}  // namespace coild::pipe
