#include "daemon/service/output_text.h"

#include <algorithm>

namespace coild::daemon {

OutputText::OutputText(const StopRules& rules)
    : rules_(&rules),
      string_state_(rules.strings.start()),
      sequence_state_(rules.sequences.start()) {}

bool OutputText::add(model::Token token, std::string_view bytes, bool checks_stop_strings) {
    const bool may_stop = ++tokens_ > rules_->min_tokens;
    ended_ = cut_at_stop_sequence(token, may_stop) ||
             (checks_stop_strings && cut_at_stop_string(bytes, may_stop));
    if (!ended_ && !checks_stop_strings) {
        text_ += utf8_.push(bytes);
        std::ranges::fill(string_state_, 0);
        held_bytes_ = 0;
    }
    return ended_;
}

void OutputText::finish() {
    if (!ended_) text_ += utf8_.finish();
    ended_ = true;
}

std::string OutputText::take() {
    std::size_t end = text_.size();
    if (!ended_) {
        end -= held_bytes_;
        if (!marks_.empty()) end = std::min(end, marks_.front().text_size);
    }
    const std::size_t begin = std::exchange(taken_bytes_, end);
    return text_.substr(begin, end - begin);
}

bool OutputText::cut_at_stop_sequence(model::Token token, bool may_stop) {
    const auto match = rules_->sequences.advance(sequence_state_, token);
    marks_.push_back({text_.size(), utf8_});
    if (may_stop && match.whole > 0) {
        Mark& start = marks_[marks_.size() - match.whole];
        text_.resize(start.text_size);
        text_ += start.utf8.finish();
        return true;
    }
    marks_.erase(marks_.begin(), marks_.end() - static_cast<std::ptrdiff_t>(match.partial));
    return false;
}

bool OutputText::cut_at_stop_string(std::string_view bytes, bool may_stop) {
    const std::size_t old_size = text_.size();
    text_ += utf8_.push(bytes);
    // One token may complete several stop strings; the one that starts first counts.
    std::size_t cut = text_.size();
    for (std::size_t i = old_size; i < text_.size(); ++i) {
        const auto match = rules_->strings.advance(string_state_, text_[i]);
        held_bytes_ = match.partial;
        if (!may_stop || match.whole == 0 || i + 1 - match.whole >= cut) continue;
        cut = i + 1 - match.whole;
        stop_string_ = text_.substr(cut, match.whole);
    }
    if (cut == text_.size()) return false;
    text_.resize(cut);
    return true;
}

}  // namespace coild::daemon
