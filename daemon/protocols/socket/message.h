// The socket protocol's requests: one line of JSON becomes one typed message.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "daemon/schema/error.h"
#include "daemon/service/admin_request.h"
#include "daemon/service/request.h"

namespace coild::daemon {

struct StatusRequest : ModelRequest {};
struct LoadRequest : ModelRequest {};

struct CancelRequest {
    Json target;
};

/// An op with no fields of its own takes only "model", as all but `cancel` do.
Fields fields_of(ModelRequest& request);
Fields fields_of(CancelRequest& request);

// NOLINTNEXTLINE(bugprone-exception-escape): a null Json is made without throwing.
struct Message {
    using Request =
        std::variant<StatusRequest, CancelRequest, GenerateRequest, ScoreRequest, EmbedRequest,
                     RerankRequest, TokenizeRequest, DetokenizeRequest, UpdateRequest, AuditRequest,
                     LoadRequest, UnloadRequest, VerifyRequest, RequestError>;

    Json id;                          ///< Null if the request has none.
    std::string_view op = "unknown";  ///< A name from ops(), never the client's text.
    std::string api_key;
    bool has_envelope = false;  ///< Its id and its key could be read.
    Request request;            ///< The error, if the line is not a valid request.
};

struct Op {
    std::string_view name;
    Message::Request defaults;
};

std::span<const Op> ops();

/// The envelope: the fields that a request of any op may have.
Fields fields_of(Message& message);

/// Safe to call from any thread.
Message parse_message(std::string_view line, std::uint32_t max_depth);

}  // namespace coild::daemon
