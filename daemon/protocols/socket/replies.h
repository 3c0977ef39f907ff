// The socket protocol's replies, each one line of JSON without its line end.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "daemon/schema/error.h"
#include "daemon/service/request.h"
#include "daemon/service/result.h"

namespace coild::pipe {
struct UpdateResult;
}

namespace coild::daemon {

class Service;
struct AuditState;

/// `last` is null for all but a request's last piece.
std::string piece_reply(std::string_view id, const Service& service, const GenerateRequest& request,
                        const Piece& piece, const Summary* last);
std::string score_reply(std::string_view id, const Service& service, const ScoreRequest& request,
                        const Summary& summary);
std::string embed_reply(std::string_view id, const EmbedRequest& request, const Summary& summary);
std::string update_reply(std::string_view id, const pipe::UpdateResult& result);
std::string audit_reply(std::string_view id, const AuditState& state);
std::string tokens_reply(std::string_view id, std::span<const Token> tokens);
std::string text_reply(std::string_view id, std::string_view text);
std::string cancel_reply(std::string_view id, bool was_in_flight);
std::string status_reply(std::string_view id, const Service& service);
std::string error_reply(std::string_view id, const RequestError& error);

}  // namespace coild::daemon
