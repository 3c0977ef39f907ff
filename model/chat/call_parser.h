// Recognises one call of a tool, in the model's own syntax or in any other that models write.
#pragma once

#include <optional>
#include <string>

#include "model/chat/reply_rules.h"
#include "model/chat/scanner.h"

namespace coild::model {

struct ParsedCall {
    const Tool* tool;
    std::string arguments;  ///< A JSON object.
};

/// What came before the text in the reply, ignoring white space. After content, a call is
/// recognised only if it starts with a marker such as <tool_call>.
enum class Preceded { by_nothing, by_call, by_content };

// A function that finds nothing may leave the scanner anywhere.

std::optional<ParsedCall> take_call(Scanner& text, const CallRules& rules, Preceded preceded);

/// Takes a call in the model's own syntax as far as its arguments.
const Tool* take_call_start(Scanner& text, const CallRules& rules, Preceded preceded);

/// Takes one of the marks that may follow a call, such as a closing tag or a comma.
bool take_closer(Scanner& text, const CallRules& rules);

/// Returns null unless a tool's name is next.
const Tool* take_tool(Scanner& text, const CallRules& rules);

std::optional<std::string> take_object(Scanner& text);

}  // namespace coild::model
