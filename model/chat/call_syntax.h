// How a model writes calls of tools.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/constraint/dialect.h"

namespace coild::model {

/// Where a syntax has this, the model makes up an id of nine letters and digits.
inline constexpr std::string_view id_placeholder = "sample0id";

/// Calls are names and arguments, with these texts around them.
struct CallSyntax {
    std::string before_name;       ///< Such as `<tool_call>{"name": "`.
    std::string before_arguments;  ///< Such as `", "arguments": `.
    std::string after_arguments;   ///< Such as `}</tool_call>`.
    /// From one call's arguments to the next one's name. It is absent if a reply has only one.
    std::optional<std::string> between;
    Dialect dialect = Dialect::json;

    /// One way to get from free text to a tool's name.
    struct Opening {
        std::string trigger;  ///< Once this is written, a call has begun.
        std::string rest;
        /// Whether the trigger is ordinary text, such as the start of bare JSON. It then begins a
        /// call only at the start of the answer, and only if a tool's name follows.
        bool at_start = false;
    };
    std::vector<Opening> openings() const;

    /// Whether a further call begins with the same marker as the first.
    bool reopens() const;
};

/// What gpt-oss writes before a tool's name, in the header of a message.
inline constexpr std::string_view function_recipient = "to=functions.";

inline constexpr std::string_view function_open = "<function=", function_close = "</function>";
/// Models that have one of these tokens write it after their calls, in place of an end token.
inline constexpr std::string_view call_end_tokens[]{"<|call|>", "<|tool_response>", "<|eom_id|>"};

inline constexpr std::string_view python_tag = "<|python_tag|>";

}  // namespace coild::model
