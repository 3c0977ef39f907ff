// Lets the model call tools, and finds the calls in its output.
#pragma once

#include <optional>

#include "daemon/service/chat.h"
#include "daemon/service/request.h"
#include "daemon/service/result.h"
#include "model/chat/call_reader.h"

namespace coild::daemon {

/// How the tool calls of one request are recognised.
struct ToolCallRules {
    model::CallPatterns patterns;
    model::CallReader::Expect expect;
};

/// Adds the request's tools to its conversation, and their calls to its constraint. Returns
/// nothing, and changes nothing, if the request allows no calls. Throws RequestError.
std::optional<ToolCallRules> offer_tools(GenerateRequest& request, const Chat& chat);

/// Moves the tool calls out of the piece's text. `reader` must see each piece of its choice, in
/// order.
void extract_tool_calls(model::CallReader& reader, Piece& piece);

}  // namespace coild::daemon
