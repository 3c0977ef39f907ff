// A made-up conversation with tool calls. Rendering it shows how a chat template writes them.
#pragma once

#include <string_view>

#include "model/chat/call_syntax.h"
#include "model/chat/conversation.h"

namespace coild::model {

/// The form in which a template wants a tool call's arguments. OpenAI's API has them as JSON inside
/// a string, but most templates want the object itself.
enum class ArgumentForm { object, string };

/// Returns a conversation that offers a tool and ends with calls of it.
Conversation sample_call(ArgumentForm form, std::size_t calls = 1,
                         std::string_view id = id_placeholder);

// These are the parts of that call, to look for in the rendered text.
inline constexpr std::string_view sample_name = "sample_tool";
inline constexpr std::string_view sample_arguments = R"({"sample_key": 1})";

}  // namespace coild::model
