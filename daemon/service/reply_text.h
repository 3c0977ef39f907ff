#pragma once

#include <optional>

#include "daemon/service/output_text.h"
#include "daemon/service/result.h"
#include "model/chat/reply_reader.h"

namespace coild::daemon {

/// Turns one choice's tokens into its text and, in a conversation, its thought and its calls.
class ReplyText {
public:
    /// `stops` and `rules` must outlive this. Without `rules`, the whole output is text.
    ReplyText(const StopRules& stops, const model::ReplyRules* rules);

    bool is_thinking() const { return reader_ && reader_->is_thinking(); }

    /// Adds to `piece` whatever the token makes certain. A `hidden` token adds nothing to its text.
    /// Returns true if it completes a stop.
    bool add(model::Token token, std::string_view bytes, bool hidden, Piece& piece);

    /// Adds the rest, and the reason.
    void finish(FinishReason reason, Piece& piece);

private:
    void hand_over(bool is_last, Piece& piece);

    OutputText text_;
    std::optional<model::ReplyReader> reader_;
};

}  // namespace coild::daemon
