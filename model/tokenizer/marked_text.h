#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace coild::model {

/// Text in which each byte is marked as untrusted if it came from a request, and not from the chat
/// template. The marks follow the bytes through every cut and join. The tokenizer uses them to keep
/// a message from forging a special token.
class MarkedText {
public:
    MarkedText() = default;
    explicit MarkedText(std::string_view text, bool untrusted = false) { append(text, untrusted); }

    const std::string& str() const { return bytes_; }
    std::string_view view() const { return bytes_; }
    std::size_t size() const { return bytes_.size(); }
    bool empty() const { return bytes_.empty(); }

    bool is_untrusted(std::size_t at) const { return at < marks_.size() && marks_[at] != 0; }

    /// Whether any byte from `begin` up to `end` is untrusted.
    bool any_untrusted(std::size_t begin, std::size_t end) const {
        return marks_of(begin, end).find(untrusted_mark) != std::string_view::npos;
    }

    void append(std::string_view text, bool untrusted = false) {
        if (untrusted) {
            marks_.resize(bytes_.size());
            marks_.append(text.size(), untrusted_mark);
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
    static constexpr char untrusted_mark = 1;

    std::string_view marks_of(std::size_t begin, std::size_t end) const {
        return begin < marks_.size() ? std::string_view(marks_).substr(begin, end - begin) : "";
    }

    std::string bytes_;
    /// It has a mark for each byte, but may stop after the last untrusted one.
    std::string marks_;
};

}  // namespace coild::model
