// Splits a reply into its thought, its content and its calls while it is being generated.
#pragma once

#include <string>
#include <vector>

#include "model/chat/call_parser.h"

namespace coild::model {

/// What one piece of output adds to a reply.
struct ReplyDelta {
    struct Call {
        std::size_t index;
        std::string name;  ///< It is empty if this continues an earlier delta's arguments.
        std::string arguments;
    };

    std::string thought;
    std::string content;
    std::vector<Call> calls;
};

/// Text that could still turn out to be a marker or a call is buffered until that is decided. So
/// the deltas add up to the same reply however the stream is chunked.
class ReplyReader {
public:
    /// `rules` must outlive this.
    explicit ReplyReader(const ReplyRules& rules);

    /// `text` must end on a character boundary. With `is_last`, an unfinished call becomes content.
    ReplyDelta read(std::string_view text, bool is_last);

    bool has_calls() const { return calls_ > 0; }
    bool is_thinking() const { return phase_ == Phase::before_thought || phase_ == Phase::thought; }

    /// Whether `next` would be part of a thought or of an enforced call, which no stop string cuts.
    bool protects(std::string_view next) const;

private:
    enum class Phase {
        opening,  ///< A thought may begin, or the header of one of gpt-oss's messages.
        before_thought,
        thought,
        after_thought,
        answer,  ///< With no content yet.
        content,
        after_call,
        arguments,  ///< Of a required call. They are known to be valid, so they stream.
        ended,
    };

    /// The result of parsing the next bytes. It has no effect until it is passed to `apply`.
    struct Step {
        Phase next;
        std::string_view text;                   ///< Of the thought, or content.
        const ThoughtSyntax* thought = nullptr;  ///< Set if one begins, or a message does.
        std::optional<ParsedCall> call;
        bool is_long_failure = false;
    };

    Step next_step(Scanner& text) const;
    Step opening_step(Scanner& text) const;
    std::optional<Step> header_step(Scanner& text) const;
    Step thought_step(Scanner& text) const;
    Step answer_step(Scanner& text) const;
    std::optional<Step> call_step(Scanner& text) const;
    bool has_channels() const { return thought_ != nullptr && *thought_ == analysis_channel; }

    void apply(Step step, ReplyDelta& delta);
    std::size_t stream_arguments(std::string_view text, ReplyDelta& delta);

    const ReplyRules* rules_;
    Phase phase_ = Phase::answer;
    const ThoughtSyntax* thought_ = nullptr;
    std::string held_;
    std::size_t next_try_bytes_ = 0;
    std::size_t calls_ = 0;
    int long_failures_ = 0;

    // Within streamed arguments.
    int depth_ = 0;
    bool in_string_ = false, escaped_ = false;
};

}  // namespace coild::model
