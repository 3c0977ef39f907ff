// How a model writes a call of a tool, learnt from its chat template.
#pragma once

#include <string>

#include "model/chat/chat_template.h"

namespace coild::model {

/// A call is these three texts, with the tool's name and a JSON object of arguments between them.
struct CallSyntax {
    std::string before_name;       ///< Such as `<tool_call>{"name": "`.
    std::string before_arguments;  ///< Such as `", "arguments": `.
    std::string after_arguments;   ///< Such as `}</tool_call>`.
};

/// Returns `string` if the template copies a string of arguments unchanged into the prompt.
ArgumentForm find_argument_form(const ChatTemplate& chat);

/// Throws std::runtime_error if the template has no tools, or writes calls in another form.
CallSyntax find_call_syntax(const ChatTemplate& chat);

}  // namespace coild::model
