#pragma once

#include <span>
#include <string_view>

#include "daemon/schema/json.h"

namespace coild::daemon {

/// `encoding_format` is "float" for a list, or "base64" for a string of little-endian f32.
Json embedding_json(std::span<const float> values, std::string_view encoding_format);

}  // namespace coild::daemon
