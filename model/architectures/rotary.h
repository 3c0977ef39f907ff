#pragma once

#include <vector>

#include "model/graph/network.h"
#include "model/io/json_file.h"

namespace coild::model {

/// What config.json makes of Network::rotary_frequencies. Other kinds of scaling than linear and
/// Llama 3's are refused by name.
std::vector<float> read_rotary_frequencies(JsonValue config, const Shape& shape);

}  // namespace coild::model
