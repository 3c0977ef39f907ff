#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace coild::model {

/// Gives and throws what ordered_json::parse does, but in time in proportion to `text`. That
/// function searches an object for each new key, and copies all of it whenever it grows.
nlohmann::ordered_json parse_in_order(std::string_view text);

}  // namespace coild::model
