#pragma once

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

/// Some files have a tensor for each expert, such as `mlp.experts.7.up_proj.weight`. This puts
/// stacks in their place: `mlp.experts.gate_up_proj.weight`, in which each expert has its gate and
/// then its up matrix, and `mlp.experts.down_proj.weight`. Others have those stacks without the
/// `.weight`.
NamedTensors with_expert_stacks(NamedTensors tensors);

}  // namespace coild::model
