// The socket protocol's replies. Each function returns one line of JSON without its line end.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/schema/error.h"
#include "daemon/service/admin.h"
#include "daemon/service/request.h"
#include "daemon/service/result.h"

namespace coild::daemon {

/// The options of a request that decide which fields its replies have.
struct ReplyOptions {
    explicit ReplyOptions(const PromptRequest& request, std::uint32_t choices = 1)
        : detail(request.detail), n(choices), has_prompt_list(request.prompts_field == "prompts") {}

    TokenDetail detail;
    std::uint32_t n;
    bool has_prompt_list;
};

/// A request's only reply, with the members of `fields`.
std::string single_reply(const Json& id, const Json& fields);

/// The prompt's scores if the piece's reply carries them, or else null.
const PromptScores* scores_in_reply(const ReplyOptions& options, const Summary& summary,
                                    const Piece& piece, bool is_last);

std::string piece_reply(const Json& id, const ReplyOptions& options, const Summary& summary,
                        const Piece& piece, bool is_last);

/// `score` and `embed` have one reply for each prompt.
std::string score_reply(const Json& id, const ScoreRequest& request, const Summary& summary,
                        std::size_t prompt);
std::string embed_reply(const Json& id, const EmbedRequest& request, const Summary& summary,
                        std::size_t prompt);

std::string rerank_reply(const Json& id, const RerankRequest& request, const Summary& summary);
std::string verify_reply(const Json& id, const Json& difference, const Summary& summary);
std::string update_reply(const Json& id, const std::string& model,
                         const pipe::UpdateResult& result);
std::string audit_reply(const Json& id, const std::string& model, const AuditState& state);
std::string error_reply(const Json& id, const RequestError& error);

}  // namespace coild::daemon
