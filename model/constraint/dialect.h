#pragma once

#include <string_view>

namespace coild::model {

/// How a model spells the arguments of a call.
enum class Dialect {
    json,    ///< {"town": "Bonn", "days": 7}
    python,  ///< town="Bonn", days=7
    tagged,  ///< <parameter=town>\nBonn\n</parameter>\n, and JSON for what is not a string
    gemma,   ///< {days:7,town:<|"|>Bonn<|"|>}
};

inline constexpr std::string_view parameter_open = "<parameter=", parameter_close = "</parameter>";
inline constexpr std::string_view gemma_quote = R"(<|"|>)";

/// A key without quotes has none of these.
inline constexpr std::string_view key_delimiters = " \t\r\n=:,;(){}[]<>\"'";

}  // namespace coild::model
