// The values of a schema's "format".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// The regex matches the common strings of a format, not every valid one.
struct StringFormat {
    std::string regex;
    std::uint32_t max_length = unbounded;  ///< The caller must enforce it; the regex does not.
};

/// Returns the format `name` for strings of at most `max_length` characters, if it is known.
std::optional<StringFormat> string_format(std::string_view name, std::uint32_t max_length);

}  // namespace coild::model::constraints
