// Parsing JSON whose members keep their order.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace coild::model::constraints {

using Json = nlohmann::ordered_json;

/// Takes time in proportion to `text`, which Json::parse does not: it searches an object for each
/// new key, and copies all of it when it grows. `name` begins the message of an error.
Json parse_ordered_json(std::string_view text, const std::string& name);

}  // namespace coild::model::constraints
