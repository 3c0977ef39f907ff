#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/chat/jinja/value.h"

namespace coild::model::jinja {

/// Parses JSON from a request, which errors call `name`. Keys keep their order, and all strings are
/// marked as untrusted.
Value from_json(std::string_view text, const std::string& name);

/// The options of Python's `json.dumps`.
struct JsonStyle {
    bool ascii_only = false;
    std::optional<MarkedText> indent;
    MarkedText after_item{", "};
    MarkedText after_key{": "};
    bool sort_keys = false;
};

MarkedText to_json(const Value& value, const JsonStyle& style);

}  // namespace coild::model::jinja
