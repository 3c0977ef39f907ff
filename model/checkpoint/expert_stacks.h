#pragma once

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

/// Some files have a tensor for each expert, such as `mlp.experts.7.up_proj.weight`. This presents
/// them as two stacked tensors: `mlp.experts.gate_up_proj.weight`, in which each expert has its
/// gate and then its up matrix, and `mlp.experts.down_proj.weight`. Other files already have those
/// stacks, but under names without the `.weight`.
NamedTensors with_expert_stacks(NamedTensors tensors);

}  // namespace coild::model
