// The socket protocol's requests: one line of JSON becomes one typed message.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "daemon/schema/error.h"
#include "daemon/service/admin_request.h"
#include "daemon/service/request.h"

namespace coild::daemon {

/// A request's id is kept as the JSON text that its replies echo. This stands for none.
inline constexpr std::string_view no_id = "null";

struct StatusRequest {};

struct CancelRequest {
    std::string target;
};

Fields fields_of(StatusRequest& request);
Fields fields_of(CancelRequest& request);

struct Message {
    using Request =
        std::variant<StatusRequest, CancelRequest, GenerateRequest, ScoreRequest, EmbedRequest,
                     TokenizeRequest, DetokenizeRequest, UpdateRequest, AuditRequest, RequestError>;

    std::string id{no_id};
    std::string_view op = "unknown";  ///< A name from ops(), never the client's text.
    std::string api_key;
    bool was_read = false;  ///< As far as its id and key.
    Request request;        ///< The error, if the line is not a valid request.
};

struct Op {
    std::string_view name;
    Message::Request blank;
};

std::span<const Op> ops();

/// What any request may have, besides its op.
Fields fields_of(Message& message);

/// Safe to call from any thread.
Message parse_message(std::string_view line, std::uint32_t max_depth);

}  // namespace coild::daemon
