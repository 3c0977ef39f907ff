#pragma once

#include <cstdint>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/operations.h"
#include "model/io/json_file.h"

namespace coild::model {

/// A GGUF file keeps Llama 3's scaling in this tensor, as a divisor for each rotary frequency. Its
/// values go into the graph itself, so Graph::tensor_shapes() leaves it out.
inline constexpr const char* rotary_divisors = "rope_freqs.weight";

/// Other kinds of scaling than linear and Llama 3's are refused by name.
op::Rotate read_rotary(JsonValue config, const Checkpoint& checkpoint, std::uint32_t head_width,
                       std::uint32_t context);

}  // namespace coild::model
