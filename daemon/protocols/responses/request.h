// Turns a request for a response into one of the service's.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/schema/field.h"
#include "daemon/service/request.h"
#include "daemon/service/response_store.h"

namespace coild::daemon::responses {

struct Body {
    GenerateRequest request;
    Json input = Json::array();
    std::optional<std::string> instructions, previous_response_id;
    bool store = true;
    Json echoed =
        reserved_object();  ///< The options that a response repeats, as the client wrote them.
};

Fields fields_of(Body& body);

/// Replaces `body.input` with the whole conversation, and gives it to `body.request` as messages.
/// Throws RequestError.
void resolve_input(Body& body, ResponseStore& store);

/// An item's id has its response's id and its place in the output, so that it can be found again.
std::string item_id(std::string_view prefix, std::string_view response_id, std::size_t index);

}  // namespace coild::daemon::responses
