// The daemon's JSON type, and the rules for the JSON that it writes.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace coild::daemon {

/// Members keep their order, because the order shapes a constrained output and the tools in a
/// prompt. Finding a member by name is a linear search, so code must not do it once for each member
/// of a client's object.
using Json = nlohmann::ordered_json;

/// Returns null if the member is missing, or if `value` is not an object.
const Json& member_of(const Json& value, std::string_view name);

/// An empty object with room for this many members. An object that outgrows its room makes a deep
/// copy of its members, so one that will hold long lists should start here.
Json reserved_object(std::size_t members = 32);

/// The double with the same shortest decimal form as `value`. Json stores only doubles, and would
/// otherwise write 2.1F as 2.0999999046325684.
double as_decimal(float value);

/// Compact JSON that no reader takes for more than one line. Invalid UTF-8 becomes U+FFFD, and a
/// number that is not finite becomes null.
std::string to_line(const Json& value);

}  // namespace coild::daemon
