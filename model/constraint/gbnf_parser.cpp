#include "model/constraint/gbnf_parser.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "model/constraint/source_reader.h"
#include "model/io/error.h"
#include "model/io/text.h"
#include "model/io/utf8.h"

namespace coild::model::constraints {
namespace {

class GbnfParser : SourceReader {
public:
    explicit GbnfParser(std::string_view source) : SourceReader(without_bom(source)) {}

    std::vector<GbnfNode> parse() {
        number_of("root");
        for (skip(true); at_ < source_.size(); skip(true)) {
            const std::size_t rule = number_of(name());
            skip(false);
            if (!take("::=")) refuse("no ::= after a rule's name");
            skip(true);
            GbnfNode body = alternatives(0);
            if (at_ < source_.size() && !take("\n") && !take("\r"))
                refuse("a character that cannot stand there");
            rules_[rule] = std::move(body);
        }
        std::vector<GbnfNode> bodies(rules_.size());
        for (const auto& [name, rule] : numbers_) {
            std::optional<GbnfNode>& body = rules_[rule];
            if (!body) fail("The grammar has no rule for \"{}\". Add one.", printable(name));
            bodies[rule] = std::move(*body);
        }
        return bodies;
    }

private:
    using Kind = GbnfNode::Kind;

    static constexpr std::size_t max_rules = 4096, max_nodes = 100'000;
    static constexpr int max_depth = 64;
    static constexpr std::uint32_t max_count = 100'000;

    [[noreturn]] void refuse(std::string_view what) const {
        fail("The grammar has {} in line {} (\"{}\").", what,
             std::ranges::count(source_.substr(0, at_), '\n') + 1,
             printable(source_.substr(at_, 16)));
    }

    /// Skips spaces and comments.
    void skip(bool lines_too) {
        for (;;) {
            take_while(lines_too ? " \t\r\n" : " \t");
            if (!sees("#")) return;
            at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
        }
    }

    std::string_view name() {
        const std::string_view word =
            take_while("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz");
        if (word.empty()) refuse("a character that cannot stand there");
        return word;
    }

    std::size_t number_of(std::string_view name) {
        const auto [entry, is_new] = numbers_.try_emplace(name, rules_.size());
        if (is_new && rules_.size() == max_rules) throw TooLarge(max_rules, "rules");
        if (is_new) rules_.emplace_back();
        return entry->second;
    }

    /// A rule goes on in a line that starts with a bar.
    bool take_bar() {
        const std::size_t begin = at_;
        skip(true);
        if (!take("|")) at_ = begin;
        return at_ != begin;
    }

    void count_node() {
        if (++nodes_ > max_nodes) throw TooLarge(max_nodes, "items in its rules");
    }

    GbnfNode alternatives(int depth) {
        GbnfNode choice{Kind::choice};
        do {
            skip(depth > 0 || !choice.parts.empty());
            GbnfNode& sequence = choice.parts.emplace_back();
            while (at_ < source_.size() && !sees("|") && !sees(")") && !sees("\n") && !sees("\r")) {
                count_node();
                sequence.parts.push_back(repeated(item(depth), depth));
            }
            if (sequence.parts.empty()) count_node();
        } while (take_bar());
        return choice;
    }

    GbnfNode item(int depth) {
        if (take("(")) {
            if (depth == max_depth)
                refuse(fmt::format("groups nested more than {} deep", max_depth));
            GbnfNode group = alternatives(depth + 1);
            if (!take(")")) refuse("a group that is not closed");
            return group;
        }
        if (take("\"")) {
            GbnfNode literal{Kind::literal};
            while (!take("\"")) {
                const char32_t code = character();
                if (code >= 0xD800 && code <= 0xDFFF) refuse("half of a surrogate pair");
                literal.text += utf8_of(code);
            }
            return literal;
        }
        if (take(".")) return {.kind = Kind::characters, .characters = {{0, CodePoints::last}}};
        if (take("[")) return {.kind = Kind::characters, .characters = bracketed()};
        if (sees("<") || sees("!")) refuse("a token in place of text, which is not supported,");
        return {.kind = Kind::reference, .rule = number_of(name())};
    }

    GbnfNode repeated(GbnfNode body, int depth) {
        for (int level = 0;; ++level) {
            skip(depth > 0);
            GbnfNode repeat{.kind = Kind::repeat, .high = unbounded};
            if (take("+"))
                repeat.low = 1;
            else if (take("?"))
                repeat.high = 1;
            else if (take("{"))
                read_counts(repeat);
            else if (!take("*"))
                return body;
            if (level == 4) refuse("more than four repetitions of one item");
            repeat.parts.push_back(std::exchange(body, {}));
            body = std::move(repeat);
        }
    }

    void read_counts(GbnfNode& repeat) {
        const auto count = [&](std::uint32_t usual) {
            skip(true);
            const std::string_view digits = take_while("0123456789");
            std::uint32_t value = unbounded;
            std::from_chars(digits.data(), digits.data() + digits.size(), value);
            if (!digits.empty() && value > max_count)
                refuse("a count above " + with_commas(max_count));
            skip(true);
            return digits.empty() ? usual : value;
        };
        repeat.low = count(0);
        repeat.high = take(",") ? count(unbounded) : repeat.low;
        if (!take("}") || repeat.low > repeat.high) refuse("malformed counts");
    }

    CodePoints bracketed() {
        const bool inverted = take("^");
        std::vector<CodePoints::Range> ranges;
        while (!take("]")) {
            const char32_t low = character();
            ranges.push_back({low, !sees("-]") && take("-") ? character() : low});
            if (ranges.back().high < low) refuse("a range out of order");
        }
        return inverted ? ~CodePoints(ranges) : CodePoints(ranges);
    }

    char32_t character() {
        const bool escaped = take("\\");
        if (at_ == source_.size()) refuse("a string or a class that is not closed");
        const std::string_view text = character_at(source_, at_);
        at_ += text.size();
        const char32_t code = code_point_of(text);
        if (!escaped || (code < 0x80 && std::ispunct(static_cast<int>(code)) != 0)) return code;
        if (code == 'n' || code == 'r' || code == 't')
            return code == 'n' ? '\n' : code == 'r' ? '\r' : '\t';
        const std::size_t length = code == 'x' ? 2 : code == 'u' ? 4 : code == 'U' ? 8 : 0;
        const std::string_view digits = source_.substr(at_, length);
        std::uint32_t value = 0;
        const char* end =
            std::from_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
        if (length == 0 || static_cast<std::size_t>(end - digits.data()) != length ||
            value > CodePoints::last)
            refuse("an unknown or malformed escape");
        at_ += length;
        return value;
    }

    std::size_t nodes_ = 0;
    std::map<std::string_view, std::size_t> numbers_;
    std::vector<std::optional<GbnfNode>> rules_;
};

}  // namespace

std::vector<GbnfNode> parse_gbnf(std::string_view source) {
    return GbnfParser(source).parse();
}

}  // namespace coild::model::constraints
