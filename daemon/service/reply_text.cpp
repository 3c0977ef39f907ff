#include "daemon/service/reply_text.h"

#include "daemon/service/random.h"

namespace coild::daemon {

ReplyText::ReplyText(const StopRules& stops, const model::ReplyRules* rules) : text_(stops) {
    if (rules != nullptr) reader_.emplace(*rules);
}

bool ReplyText::add(model::Token token, std::string_view bytes, bool hidden, Piece& piece) {
    const bool stops = text_.add(token, bytes, !reader_ || !reader_->protects(bytes));
    const std::size_t old_size = piece.text.size();
    hand_over(false, piece);
    // The reader has to see a special token, as it may be a marker.
    if (hidden && std::string_view(piece.text).substr(old_size).ends_with(bytes))
        piece.text.resize(piece.text.size() - bytes.size());
    return stops;
}

void ReplyText::finish(FinishReason reason, Piece& piece) {
    text_.finish();
    hand_over(true, piece);
    piece.stop_string = text_.stop_string();
    piece.finish =
        reason == FinishReason::stop && piece.has_called_tools ? FinishReason::tool_calls : reason;
}

void ReplyText::hand_over(bool is_last, Piece& piece) {
    if (!reader_) {
        piece.text += text_.take();
        return;
    }
    model::ReplyDelta delta = reader_->read(text_.take(), is_last);
    piece.thought += delta.thought;
    piece.text += delta.content;
    piece.has_called_tools = reader_->has_calls();
    for (auto& [index, name, arguments] : delta.calls) {
        if (piece.tool_calls.empty() || piece.tool_calls.back().index != index)
            piece.tool_calls.push_back({index, name.empty() ? "" : random_id("call"), name});
        piece.tool_calls.back().arguments += arguments;
    }
}

}  // namespace coild::daemon
