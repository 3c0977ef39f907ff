// Pieces of error messages that show the user's own input, safely and briefly.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "daemon/schema/json.h"

namespace coild::daemon {

/// `text` in double quotes: cut short if long, with control characters escaped, and valid UTF-8.
std::string quote(std::string_view text);

/// A scalar as it is written, or the kind and size of a list or an object.
std::string describe(const Json& value);

/// " Did you mean ...?" with the name nearest to `word`, or nothing if none is near.
std::string suggest(std::string_view word, std::span<const std::string_view> names);

/// The error message for two fields that exclude each other.
std::string not_both(std::string_view first, std::string_view second);

}  // namespace coild::daemon
