#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/service/pattern_matcher.h"
#include "model/io/utf8.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {

struct StopRules {
    PatternMatcher<std::string> strings;
    PatternMatcher<std::vector<model::Token>> sequences;
    std::uint32_t min_tokens = 0;  ///< Stops are ignored until the output has more tokens.
};

/// Turns one choice's tokens into text. It holds back an unfinished character and whatever may be
/// the start of a stop, so the pieces join to the same text however often they are taken.
class OutputText {
public:
    /// `rules` must outlive this.
    explicit OutputText(const StopRules& rules);

    /// Returns true if the token completes a stop. The text then ends before the whole stop.
    bool add(model::Token token, std::string_view bytes, bool checks_stop_strings = true);

    /// The stop string that ended the text, if one did.
    const std::string& stop_string() const { return stop_string_; }

    /// Ends the text where it is, and releases what was held back.
    void finish();

    /// The text that has become certain since the last call.
    std::string take();

private:
    /// The state of the text before a token that may be part of a stop sequence.
    struct Mark {
        std::size_t text_size;
        model::Utf8Stream utf8;
    };

    bool cut_at_stop_sequence(model::Token token, bool may_stop);
    bool cut_at_stop_string(std::string_view bytes, bool may_stop);

    const StopRules* rules_;
    std::vector<std::uint32_t> string_state_;
    std::vector<std::uint32_t> sequence_state_;
    std::vector<Mark> marks_;
    model::Utf8Stream utf8_;
    std::string text_;
    std::string stop_string_;
    std::size_t taken_bytes_ = 0;
    std::size_t held_bytes_ = 0;  ///< At the end of the text: they may begin a stop string.
    std::uint32_t tokens_ = 0;
    bool ended_ = false;
};

}  // namespace coild::daemon
