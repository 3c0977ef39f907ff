#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "model/io/text.h"

namespace coild::model {

/// A position in a text that is still being generated. `needs_more_text` becomes true once any
/// method's result has depended on where the text ends. While it is false, more text cannot change
/// the result of a parse.
class Scanner {
public:
    explicit Scanner(std::string_view text) : text_(text) {}

    bool needs_more_text() const { return needs_more_text_; }
    std::size_t position() const { return at_; }
    std::size_t furthest() const { return std::max(at_, furthest_); }
    std::string_view since(std::size_t start) const { return text_.substr(start, at_ - start); }

    void go_back(std::size_t position) {
        furthest_ = furthest();
        at_ = position;
    }

    bool at_end() {
        needs_more_text_ = needs_more_text_ || at_ == text_.size();
        return at_ == text_.size();
    }

    /// These give zero at the end.
    char peek() { return at_end() ? '\0' : text_[at_]; }
    char take_byte() { return at_end() ? '\0' : text_[at_++]; }

    bool is_before(std::string_view word) {
        needs_more_text_ = needs_more_text_ || ends_within(word);
        return text_.substr(at_).starts_with(word);
    }

    bool take(std::string_view word) {
        if (!is_before(word)) return false;
        at_ += word.size();
        return true;
    }

    bool take_any(std::span<const std::string_view> words) {
        return std::ranges::any_of(words, [this](std::string_view word) { return take(word); });
    }

    /// Also takes a start of `word` with which the text ends.
    bool take_even_if_cut(std::string_view word) {
        if (take(word)) return true;
        if (!ends_within(word)) return false;
        at_ = text_.size();
        return true;
    }

    template <class Predicate>
    std::string_view take_while(const Predicate& holds) {
        const std::string_view run = take_available(holds);
        at_end();
        return run;
    }

    /// Like `take_while`, but it never sets `needs_more_text`. It is for runs that may be taken in
    /// several pieces.
    template <class Predicate>
    std::string_view take_available(const Predicate& holds) {
        const std::size_t start = at_;
        while (at_ < text_.size() && holds(text_[at_])) ++at_;
        return since(start);
    }

    std::string_view take_space() { return take_while(is_space); }

    /// Stops before the first of `ends`, or else at the end.
    std::string_view take_until(std::initializer_list<std::string_view> ends) {
        const std::size_t start = at_;
        const auto is_next = [this](std::string_view end) { return is_before(end); };
        while (!at_end() && std::ranges::none_of(ends, is_next)) ++at_;
        return since(start);
    }

private:
    bool ends_within(std::string_view word) const {
        return text_.size() - at_ < word.size() && word.starts_with(text_.substr(at_));
    }

    std::string_view text_;
    std::size_t at_ = 0;
    std::size_t furthest_ = 0;
    bool needs_more_text_ = false;
};

}  // namespace coild::model
