#include "model/constraint/alphabet.h"

#include <algorithm>

#include "model/constraint/free_text.h"
#include "model/io/json.h"
#include "model/io/utf8.h"

namespace coild::model::constraints {
namespace {

/// Both UTF-8 and \u escapes write a code point as a fixed number of digits.
struct Notation {
    unsigned digit_bits;
    unsigned length;
    unsigned lead;  ///< In UTF-8, the bits that mark the first byte.

    /// A digit from `low` to `high` that is the first of `left` digits.
    Expression digit(Grammar& grammar, unsigned low, unsigned high, unsigned left) const {
        if (lead != 0) {
            const unsigned mark = left == length ? lead : 0x80;
            return grammar.bytes(mark + low, mark + high);
        }
        Expression digits = grammar.bytes('0' + low, '0' + std::min(high, 9U));
        for (const unsigned ten : {unsigned{'a'}, unsigned{'A'}})
            digits = grammar.choice(digits,
                                    grammar.bytes(ten + std::max(low, 10U) - 10, ten + high - 10));
        return digits;
    }

    /// The last `left` digits of those members of `set` whose other digits are those of `base`.
    Expression write(Grammar& grammar, const CodePoints& set, char32_t base, unsigned left) const {
        grammar.spend(1);
        const CodePoints::Range block{base, base + (1U << digit_bits * left) - 1};
        const unsigned radix = 1U << digit_bits;
        if (!set.has_any(block)) return Grammar::nothing;
        if (set.has_all(block)) return grammar.repeat(digit(grammar, 0, radix - 1, 0), left, left);

        std::vector<Expression> tails(radix);
        for (unsigned value = 0; value < radix; ++value)
            tails[value] = write(grammar, set, base + (value << digit_bits * (left - 1)), left - 1);
        Expression all = Grammar::nothing;
        for (unsigned low = 0, high = 0; high < radix; ++high) {
            if (high + 1 < radix && tails[high + 1] == tails[low]) continue;
            if (tails[low] != Grammar::nothing)
                all = grammar.choice(all,
                                     grammar.sequence(digit(grammar, low, high, left), tails[low]));
            low = high + 1;
        }
        return all;
    }

    Expression write(Grammar& grammar, const CodePoints& set) const {
        return write(grammar, set, 0, length);
    }
};

constexpr Notation hexadecimal{4, 4, 0};
constexpr CodePoints::Range astral{0x10000, CodePoints::last};

}  // namespace

Expression Alphabet::one_of(const CodePoints& set) {
    grammar_.spend(set.ranges().size());
    const auto [entry, is_new] = characters_.try_emplace(set);
    if (is_new) {
        const bool is_marker = encoding_ == Encoding::marked_utf8 && set == CodePoints{{'<', '<'}};
        entry->second = grammar_.character(is_marker ? marker(grammar_, "<")
                                                     : encode(set & ~CodePoints{{0xD800, 0xDFFF}}));
        sets_.emplace(entry->second, &entry->first);
    }
    return entry->second;
}

Expression Alphabet::literal(std::string_view text) {
    Expression rest = Grammar::empty;
    for (std::size_t end = text.size(); end > 0;) {
        const std::string_view character = character_before(text, end);
        end -= character.size();
        rest =
            grammar_.sequence(one_of({{code_point_of(character), code_point_of(character)}}), rest);
    }
    return rest;
}

Expression Alphabet::encode(const CodePoints& set) {
    Expression several = Grammar::nothing;
    for (const auto& [notation, range] :
         {std::pair{Notation{6, 2, 0xC0}, CodePoints::Range{0x80, 0x7FF}},
          {{6, 3, 0xE0}, {0x800, 0xFFFF}},
          {{6, 4, 0xF0}, astral}})
        several = grammar_.choice(several, notation.write(grammar_, set & CodePoints{range}));

    CodePoints single = set & CodePoints{{0, 0x7F}};
    if (encoding_ == Encoding::json_string) {
        single = single & ~CodePoints{{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
        several = grammar_.choice(several, escapes(set));
    }
    Expression all = grammar_.call(several);
    for (const auto [low, high] : single.ranges())
        all = grammar_.choice(all, grammar_.bytes(low, high));
    return all;
}

Expression Alphabet::escapes(const CodePoints& set) {
    const auto numbered = [&](const CodePoints& units) {
        return grammar_.sequence(grammar_.literal("\\u"), hexadecimal.write(grammar_, units));
    };
    Expression all = numbered(set & CodePoints{{0, 0x1F}, {0x7F, 0xFFFF}});
    if (set.has_all(astral))
        all = grammar_.choice(
            all, grammar_.sequence(numbered({{0xD800, 0xDBFF}}), numbered({{0xDC00, 0xDFFF}})));
    for (const unsigned char named : std::string_view("\"\\\b\f\n\r\t")) {
        const std::string escape =
            json_string(std::string(1, static_cast<char>(named))).substr(1, 2);
        if (set.has_any({named, named})) all = grammar_.choice(all, grammar_.literal(escape));
    }
    return all;
}

}  // namespace coild::model::constraints
