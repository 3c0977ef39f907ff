// Rewrites a conversation in OpenAI's shape into what a particular template can render.
#pragma once

#include "model/chat/conversation.h"
#include "model/chat/tool_support.h"

namespace coild::model {

/// Whether it offers tools, or has calls or results.
bool involves_tools(const Conversation& conversation);

/// Gives earlier tool calls their missing ids and arguments. Tools, calls and results that the
/// template would drop are written into the messages as text. Throws std::invalid_argument.
Conversation adapted(Conversation conversation, const ToolSupport& support);

/// The last resort for a history that the template refuses: all calls and results become text, in
/// turns that alternate.
Conversation flattened(Conversation conversation, ToolSupport support);

}  // namespace coild::model
