// Sets of Unicode characters.
#pragma once

#include <compare>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace coild::model::constraints {

class CodePoints {
public:
    static constexpr char32_t last = 0x10FFFF;

    struct Range {
        char32_t low;
        char32_t high;

        auto operator<=>(const Range&) const = default;  // NOLINT(modernize-use-nullptr)
    };

    CodePoints() = default;
    CodePoints(std::initializer_list<Range> ranges) : CodePoints(std::vector(ranges)) {}
    explicit CodePoints(std::vector<Range> ranges);

    /// A general category such as "L" or "Nd". It is empty if there is none of that name.
    static CodePoints category(std::string_view name);

    /// The ranges are sorted, and neither overlap nor touch.
    const std::vector<Range>& ranges() const { return ranges_; }
    bool empty() const { return ranges_.empty(); }
    bool has_any(Range range) const;
    bool has_all(Range range) const;

    CodePoints operator~() const;
    CodePoints operator|(const CodePoints& other) const;
    CodePoints operator&(const CodePoints& other) const { return ~(~*this | ~other); }
    auto operator<=>(const CodePoints&) const = default;  // NOLINT(modernize-use-nullptr)

private:
    std::vector<Range> ranges_;
};

}  // namespace coild::model::constraints
