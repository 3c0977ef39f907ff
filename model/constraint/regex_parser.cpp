#include "model/constraint/regex_parser.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "model/constraint/source_reader.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::constraints {
namespace {

constexpr std::size_t max_regex_bytes = 1 << 16;
constexpr int max_group_depth = 64;
constexpr std::uint32_t max_repeat_count = 100'000;

/// ECMAScript and Python disagree on some classes. `surely` has the characters that match in both,
/// and `maybe` those that match in either.
struct CharacterClass {
    CodePoints surely;
    CodePoints maybe;

    static CharacterClass exactly(const CodePoints& set) { return {set, set}; }
    CharacterClass operator~() const { return {~maybe, ~surely}; }
};

std::optional<CharacterClass> shorthand_class(char letter) {
    const CodePoints digits{{'0', '9'}};
    const CodePoints word{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    const CodePoints spaces{{'\t', '\r'}, {' ', ' '}};
    switch (letter) {
        case 'd':  // New versions of Unicode add digits among the scripts of the second plane.
            return {{digits, CodePoints::category("Nd") | CodePoints{{0x10000, 0x1EFFF}}}};
        case 'w':
            return {{word, word | CodePoints{{0x80, CodePoints::last}}}};
        case 's':
            return {
                {spaces,
                 spaces | CodePoints::category("Z") |
                     CodePoints{{0x1C, 0x1F}, {0x85, 0x85}, {0x180E, 0x180E}, {0xFEFF, 0xFEFF}}}};
        case 'D':
        case 'W':
        case 'S':
            return ~shorthand_class(static_cast<char>(letter - 'A' + 'a'))
                        .value_or(CharacterClass{});
        default:
            return std::nullopt;
    }
}

class RegexParser : SourceReader {
public:
    RegexParser(Alphabet& alphabet, std::string_view source, std::string_view name, bool negated)
        : SourceReader(source),
          alphabet_(alphabet),
          grammar_(alphabet.grammar()),
          name_(name),
          negated_(negated) {}

    Regex parse() {
        Regex regex = alternatives(0);
        if (at_ < source_.size()) refuse(at_, "a ) that closes no group", "Write \\) to match it");
        return regex;
    }

private:
    using Kind = Regex::Kind;

    [[noreturn]] void refuse(std::size_t at, std::string_view what, std::string_view advice) const {
        fail("{} has {} at byte {} (\"{}\"). {}.", name_, what, at,
             printable(source_.substr(at, 16)), advice);
    }

    [[noreturn]] void unsupported(std::size_t at, std::string_view what) const {
        refuse(at, what, "That is not supported; write the expression without it");
    }

    Regex join(Kind kind, std::vector<Regex> parts) {
        if (std::ranges::any_of(parts, [](const Regex& part) { return part.kind != Kind::plain; }))
            return {kind, Grammar::empty, std::move(parts)};
        Expression all = kind == Kind::choice ? Grammar::nothing : Grammar::empty;
        for (auto part = parts.rbegin(); part != parts.rend(); ++part)
            all = kind == Kind::choice ? grammar_.choice(part->expression, all)
                                       : grammar_.sequence(part->expression, all);
        return {Kind::plain, all};
    }

    Regex alternatives(int depth) {
        std::vector<Regex> options;
        do {
            std::vector<Regex> parts;
            while (at_ < source_.size() && !sees("|") && !sees(")"))
                parts.push_back(quantified(atom(depth)));
            options.push_back(join(Kind::sequence, std::move(parts)));
        } while (take("|"));
        return join(Kind::choice, std::move(options));
    }

    std::optional<std::pair<std::uint32_t, std::uint32_t>> quantifier() {
        if (take("*")) return {{0, unbounded}};
        if (take("+")) return {{1, unbounded}};
        if (take("?")) return {{0, 1}};
        const std::size_t begin = at_;
        if (!take("{")) return std::nullopt;
        const std::string_view low = take_while("0123456789");
        const bool has_comma = take(",");
        const std::string_view high = has_comma ? take_while("0123456789") : low;
        if (!take("}") || (low.empty() && !has_comma)) {
            at_ = begin;  // The brace stands for itself.
            return std::nullopt;
        }
        if (low.empty()) refuse(begin, "a count without a minimum", "Write {0,n}");
        const auto count = [&](std::string_view digits) {
            std::uint32_t value = unbounded;
            std::from_chars(digits.data(), digits.data() + digits.size(), value);
            if (!digits.empty() && value > max_repeat_count)
                refuse(begin, "a count above " + with_commas(max_repeat_count), "Use * or +");
            return value;
        };
        if (count(low) > count(high)) refuse(begin, "counts out of order", "Put the smaller first");
        return {{count(low), count(high)}};
    }

    Regex quantified(Regex body) {
        const std::size_t begin = at_;
        const auto counts = quantifier();
        if (!counts) return body;
        if (sees("+")) unsupported(begin, "a possessive quantifier");
        take("?");  // Laziness changes where a match ends, but not whether there is one.
        const auto [low, high] = *counts;
        if (body.kind == Kind::plain)
            return {Kind::plain, grammar_.repeat(body.expression, low, high)};
        if (high != 1) unsupported(begin, "a repeated anchor or lookahead");
        if (low == 1) return body;
        Regex either{Kind::choice, Grammar::empty, {Regex{}}};
        either.parts.push_back(std::move(body));
        return either;
    }

    Regex atom(int depth) {
        const std::size_t begin = at_;
        if (quantifier())
            refuse(begin, "a quantifier with nothing to repeat", "Put \\ before it to match it");
        if (take("(")) return group(begin, depth + 1);
        if (take("^") || take("\\A")) return {Kind::start};
        if (take("\\Z") || take("\\z")) return {Kind::end};
        if (take("$")) {  // Python's also matches before a last newline.
            const Expression newline = grammar_.optional(alphabet_.one_of({{'\n', '\n'}}));
            return {Kind::end, negated_ ? newline : Grammar::empty};
        }
        if (sees("\\b") || sees("\\B")) unsupported(begin, "a word boundary");

        CharacterClass set;
        if (take("."))
            set = ~CharacterClass{{{'\n', '\n'}}, {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}};
        else
            set = take("[") ? bracketed(begin) : member();
        return {Kind::plain, alphabet_.one_of(negated_ ? set.maybe : set.surely)};
    }

    Regex group(std::size_t begin, int depth) {
        if (depth > max_group_depth)
            refuse(begin, fmt::format("groups nested more than {} deep", max_group_depth),
                   "Nest fewer");
        if (sees("?<=") || sees("?<!")) unsupported(begin, "a lookbehind");
        if (sees("?P=")) unsupported(begin, "a backreference");
        if (sees("?>")) unsupported(begin, "an atomic group");
        const Kind kind = take("?=") ? Kind::ahead : take("?!") ? Kind::not_ahead : Kind::sequence;
        if (kind == Kind::sequence && (take("?<") || take("?P<"))) {
            constexpr std::string_view letters =
                "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
            if (take_while(letters).empty() || !take(">"))
                refuse(begin, "a malformed group name", "Write (?<name>...)");
        } else if (kind == Kind::sequence && !take("?:") && sees("?")) {
            unsupported(begin, "an inline flag or special group");
        }

        negated_ ^= kind == Kind::not_ahead;
        std::vector<Regex> body;
        body.push_back(alternatives(depth));
        negated_ ^= kind == Kind::not_ahead;
        if (!take(")")) refuse(begin, "a group that is not closed", "Add a )");
        if (kind == Kind::sequence) return std::move(body.front());
        return {kind, Grammar::empty, std::move(body)};
    }

    CharacterClass bracketed(std::size_t begin) {
        const bool inverted = take("^");
        if (sees("]")) refuse(begin, "a class that begins with ]", "Write \\] to match it");
        std::vector<CodePoints::Range> surely, maybe;
        while (!take("]")) {
            if (at_ == source_.size()) refuse(begin, "a class that is not closed", "Add a ]");
            if (sees("[:")) unsupported(at_, "a POSIX class");
            const CharacterClass set = member_or_range();
            surely.insert(surely.end(), set.surely.ranges().begin(), set.surely.ranges().end());
            maybe.insert(maybe.end(), set.maybe.ranges().begin(), set.maybe.ranges().end());
        }
        const CharacterClass all{CodePoints(std::move(surely)), CodePoints(std::move(maybe))};
        return inverted ? ~all : all;
    }

    CharacterClass member_or_range() {
        const auto is_single = [](const CharacterClass& set) {
            const auto& ranges = set.maybe.ranges();
            return ranges.size() == 1 && ranges.front().low == ranges.front().high;
        };
        const std::size_t begin = at_;
        CharacterClass first = member();
        if (sees("-]") || at_ + 1 == source_.size() || !take("-")) return first;
        const CharacterClass second = member();
        if (!is_single(first) || !is_single(second))  // As in [\w-.], where - stands for itself.
            return {first.surely | second.surely | CodePoints{{'-', '-'}},
                    first.maybe | second.maybe | CodePoints{{'-', '-'}}};
        const char32_t low = first.maybe.ranges().front().low;
        const char32_t high = second.maybe.ranges().front().low;
        if (low > high) refuse(begin, "a range out of order", "Put the smaller first");
        return CharacterClass::exactly({{low, high}});
    }

    /// A character or an escape.
    CharacterClass member() {
        const std::size_t begin = at_;
        const bool escaped = take("\\");
        if (at_ == source_.size()) refuse(begin, "a \\ at its end", "Write \\\\ to match it");
        const std::string_view character = character_at(source_, at_);
        at_ += character.size();
        char32_t code = code_point_of(character);
        if (escaped && code < 0x80 && std::isalnum(static_cast<int>(code)) != 0) {
            auto set = code == 'p'   ? category(begin)
                       : code == 'P' ? ~category(begin)
                                     : shorthand_class(character.front());
            if (set) {
                grammar_.spend(16 + 4 * (set->surely.ranges().size() + set->maybe.ranges().size()));
                return std::move(*set);
            }
            code = escaped_character(begin, character.front());
        }
        return CharacterClass::exactly({{code, code}});
    }

    CharacterClass category(std::size_t begin) {
        const CodePoints set =
            CodePoints::category(take("{") ? take_while("CLMNPSZcdefiklmnopstu") : "");
        if (set.empty() || !take("}"))
            refuse(begin, "an unknown property",
                   "Use a general category such as \\p{L} or \\p{Nd}");
        const CodePoints unassigned = CodePoints::category("Cn");
        return {set & ~unassigned, set | unassigned};
    }

    char32_t escaped_character(std::size_t begin, char letter) {
        constexpr std::string_view letters = "bfnrtv", controls = "\b\f\n\r\t\v";
        if (const std::size_t at = letters.find(letter); at != std::string_view::npos)
            return controls[at];
        if (letter == 'x' || letter == 'u') {
            const std::size_t length = letter == 'x' ? 2 : 4;
            const std::string_view digits = source_.substr(at_, length);
            std::uint32_t code = 0;
            const char* end =
                std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
            if (static_cast<std::size_t>(end - digits.data()) != length)
                refuse(begin, "a malformed escape", "Write \\xHH or \\uHHHH");
            at_ += length;
            return code;
        }
        if (letter == '0' && take_while("0123456789").empty()) return 0;
        if (letter == '0') unsupported(begin, "an octal escape");
        unsupported(begin,
                    letter <= '9' || letter == 'k' ? "a backreference" : "an unknown escape");
    }

    Alphabet& alphabet_;
    Grammar& grammar_;
    std::string_view name_;
    bool negated_;  ///< Inside a negative lookahead, the wider class is the safe one.
};

}  // namespace

Regex parse_regex(Alphabet& alphabet, std::string_view source, std::string_view name,
                  bool negated) {
    if (source.size() > max_regex_bytes)
        fail("{} has {} bytes, and the limit is {}. Shorten it.", name, with_commas(source.size()),
             with_commas(max_regex_bytes));
    return RegexParser(alphabet, source, name, negated).parse();
}

}  // namespace coild::model::constraints
