#pragma once

#include <algorithm>
#include <string_view>

namespace coild::model::constraints {

/// A parser's place in the source of a regex or a grammar.
class SourceReader {
protected:
    explicit SourceReader(std::string_view source) : source_(source) {}

    bool sees(std::string_view text) const { return source_.substr(at_).starts_with(text); }

    bool take(std::string_view text) {
        if (!sees(text)) return false;
        at_ += text.size();
        return true;
    }

    std::string_view take_while(std::string_view letters) {
        const std::size_t begin = at_;
        at_ = std::min(source_.find_first_not_of(letters, at_), source_.size());
        return source_.substr(begin, at_ - begin);
    }

    std::string_view source_;
    std::size_t at_ = 0;
};

}  // namespace coild::model::constraints
