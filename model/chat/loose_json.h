// Reads values as models write them: JSON, Python's literals, Gemma's quotes and bare keys,
// trailing commas, and line ends inside strings.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/chat/scanner.h"

namespace coild::model {

/// Returns the next value as valid JSON. One that was valid already keeps its spelling.
std::optional<std::string> take_value(Scanner& text);

/// Reads members up to `close`. `take_member` gets each key as a JSON string, and must
/// take the value. Returns false if that does, or if the members are malformed.
bool take_members(Scanner& text, std::string_view assignment, std::string_view close,
                  const std::function<bool(const std::string& key)>& take_member);

/// Reads Python's `a=1, b="x"`, up to the parenthesis after it, and returns a JSON object.
std::optional<std::string> take_keywords(Scanner& text);

}  // namespace coild::model
