// Reading the bodies of requests, in any of the APIs.
#pragma once

#include "daemon/protocols/http/exchange.h"
#include "daemon/schema/field.h"

namespace coild::daemon::http {

/// Sets `fields` from the request's body, and frees the body. Unknown members are ignored, because
/// routers add their own. Throws RequestError.
void read_body(const Exchange& exchange, const Fields& fields);

/// A field that would change the result, and that coild does not implement. It accepts only the
/// values that ask for nothing, which `neutral` lists in JSON.
Field unsupported(std::string_view name, std::string_view neutral = "[]");

/// A field of another API, whose value `translate` turns into one for `target`, or into null
/// for none.
Field translated(std::string_view name, Field target, std::string expects,
                 std::function<Json(const Json&)> translate);

/// Calls reject_as() unless the member is a string.
std::string text_of(const Json& object, std::string_view member);

/// Calls reject() unless `value` is a list.
const Json::array_t& items_of(const Json& value);

/// Joins parts that each have a "text", as the chat API does. A string stands for itself.
std::string joined_text(const Json& parts);

/// A tool in the chat API's shape, from an object that has its name, description and strictness.
Json chat_tool(const Json& tool, std::string_view schema_member);

/// A call in the chat API's shape, from an object that has its name and these two members.
Json chat_call(const Json& call, std::string_view id_member, std::string_view arguments_member);

}  // namespace coild::daemon::http
