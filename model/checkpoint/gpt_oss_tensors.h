#pragma once

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

/// A tensor of the type U8.
struct ByteTensor {
    std::vector<std::uint64_t> shape;
    std::function<void(std::uint64_t first, std::span<std::uint8_t> out)> read;
};

/// Throws if the tensor is missing or of another type.
using FindBytes = std::function<ByteTensor(const std::string& name)>;

/// gpt-oss's safetensors have a form of their own. An expert's gate and up rows alternate, and its
/// matrices are either transposed floats or MXFP4 in two tensors, `_blocks` and `_scales`. This
/// gives them the names and the order of other families' stacks, with a `.bias` for each `.weight`.
NamedTensors with_gpt_oss_stacks(const NamedTensors& tensors, const FindBytes& find_bytes);

}  // namespace coild::model
