#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace coild::model {

/// Text that knows which of its bytes are quoted: taken from a user's message rather than written
/// by a chat template. The marks follow the bytes through every cut and join.
class MarkedText {
public:
    MarkedText() = default;
    explicit MarkedText(std::string_view text, bool quoted = false) { append(text, quoted); }

    const std::string& str() const { return bytes_; }
    std::string_view view() const { return bytes_; }
    std::size_t size() const { return bytes_.size(); }
    bool empty() const { return bytes_.empty(); }

    bool is_quoted(std::size_t at) const { return at < marks_.size() && marks_[at] != 0; }

    /// Whether any byte from `begin` up to `end` is quoted.
    bool any_quoted(std::size_t begin, std::size_t end) const {
        return marks_of(begin, end).find(quoted_mark) != std::string_view::npos;
    }

    void append(std::string_view text, bool quoted = false) {
        if (quoted) {
            marks_.resize(bytes_.size());
            marks_.append(text.size(), quoted_mark);
        }
        bytes_ += text;
    }

    /// Appends the bytes of `other` from `begin` up to `end`.
    void append(const MarkedText& other, std::size_t begin = 0,
                std::size_t end = std::string::npos) {
        if (const std::string_view marks = other.marks_of(begin, end); !marks.empty()) {
            marks_.resize(bytes_.size());
            marks_ += marks;
        }
        bytes_.append(other.bytes_, begin, end - begin);
    }

    MarkedText slice(std::size_t begin, std::size_t end) const {
        MarkedText part;
        part.append(*this, begin, end);
        return part;
    }

private:
    static constexpr char quoted_mark = 1;

    std::string_view marks_of(std::size_t begin, std::size_t end) const {
        return begin < marks_.size() ? std::string_view(marks_).substr(begin, end - begin) : "";
    }

    std::string bytes_;
    std::string marks_;  ///< One for each byte. Those past its end are not quoted.
};

}  // namespace coild::model
