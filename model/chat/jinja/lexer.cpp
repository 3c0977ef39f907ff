#include "model/chat/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "model/chat/jinja/text.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t max_name_bytes = 256;

bool is_name_byte(char byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/// Every kind of line end becomes a newline, and the one that ends the source is dropped.
std::string with_plain_newlines(std::string_view source) {
    std::string plain;
    for (std::size_t at = 0; at < source.size(); ++at) {
        if (!source.substr(at).starts_with("\r\n")) plain += source[at] == '\r' ? '\n' : source[at];
    }
    if (plain.ends_with('\n')) plain.pop_back();
    return plain;
}

class Lexer {
public:
    explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

    std::vector<Lexeme> run() {
        while (text_before_tag()) {
            const char kind = take(2)[1];
            if (!accept("-")) accept("+");
            if (kind == '#') {
                comment();
            } else {
                tag(kind == '%');
            }
        }
        add(Lexeme::Kind::end, "");
        return std::move(lexemes_);
    }

private:
    [[noreturn]] void refuse(std::string_view reason) const { fail("line {}: {}", line_, reason); }

    void add(Lexeme::Kind kind, std::string_view text) {
        lexemes_.push_back({kind, std::string(text), line_});
    }

    std::string_view take(std::size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        line_ += static_cast<int>(std::ranges::count(taken, '\n'));
        return taken;
    }

    bool accept(std::string_view text) {
        return rest_.starts_with(text) && !take(text.size()).empty();
    }

    void skip_space() { take(rest_.size() - stripped(rest_, Sides::left).size()); }

    bool is_one_of(std::size_t at, std::string_view bytes) const {
        return at < rest_.size() && bytes.find(rest_[at]) != std::string_view::npos;
    }

    /// Returns whether a tag follows the text.
    bool text_before_tag() {
        const bool starts_line =
            rest_.size() == source_.size() || source_[source_.size() - rest_.size() - 1] == '\n';
        std::size_t end = 0;
        while (end < rest_.size() && !(rest_[end] == '{' && is_one_of(end + 1, "{%#"))) ++end;
        std::string_view text = take(end);
        const std::size_t last_line = text.rfind('\n') + 1;
        if (is_one_of(2, "-")) {
            text = stripped(text, Sides::right);
        } else if (is_one_of(1, "%#") && !is_one_of(2, "+") && (last_line > 0 || starts_line) &&
                   stripped(text.substr(last_line), Sides::left).empty()) {
            text = text.substr(0, last_line);
        }
        if (!text.empty()) add(Lexeme::Kind::text, text);
        return !rest_.empty();
    }

    bool accept_close(std::string_view close) {
        const bool is_block = close != "}}";
        const bool has_sign = is_one_of(0, is_block ? "-+" : "-");
        if (!rest_.substr(has_sign ? 1 : 0).starts_with(close)) return false;
        const char first = take(has_sign ? 3 : 2)[0];
        if (first == '-') skip_space();
        if (!has_sign && is_block) accept("\n");
        return true;
    }

    void comment() {
        const std::size_t end = rest_.find("#}");
        if (end == std::string_view::npos) refuse("a comment is not closed");
        take(end > 0 && is_one_of(end - 1, "-+") ? end - 1 : end);
        accept_close("#}");
    }

    void tag(bool is_statement) {
        add(is_statement ? Lexeme::Kind::statement : Lexeme::Kind::print,
            is_statement ? "{%" : "{{");
        const std::string_view close = is_statement ? "%}" : "}}";
        int open_braces = 0;
        for (skip_space(); open_braces > 0 || !accept_close(close); skip_space()) {
            if (rest_.empty()) refuse("a tag is not closed");
            if (is_one_of(0, decimal_digits)) {
                number();
            } else if (is_name_byte(rest_[0])) {
                add(Lexeme::Kind::name,
                    take(std::ranges::find_if_not(rest_, is_name_byte) - rest_.begin()));
                if (lexemes_.back().text.size() > max_name_bytes) {
                    refuse(fmt::format("a name is longer than {} bytes", max_name_bytes));
                }
            } else if (is_one_of(0, "'\"")) {
                string();
            } else if (is_one_of(0, "+-*/%~|.,:=<>!()[]{}")) {
                open_braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
                const bool is_pair = (is_one_of(0, "=!<>") && is_one_of(1, "=")) ||
                                     rest_.starts_with("//") || rest_.starts_with("**");
                add(Lexeme::Kind::symbol, take(is_pair ? 2 : 1));
            } else {
                refuse(fmt::format("\"{}\" is unexpected", printable(character_at(rest_, 0))));
            }
        }
        add(Lexeme::Kind::close, close);
    }

    void number() {
        const auto digits_from = [&](std::size_t at) {
            return std::min(rest_.find_first_not_of("0123456789_", at), rest_.size());
        };
        std::size_t end = digits_from(0);
        // In "a.0.1" the numbers are indices.
        if (lexemes_.back().kind != Lexeme::Kind::symbol || lexemes_.back().text != ".") {
            if (is_one_of(end, ".") && is_one_of(end + 1, decimal_digits))
                end = digits_from(end + 1);
            const std::size_t exponent = end + (is_one_of(end + 1, "+-") ? 2 : 1);
            if (is_one_of(end, "eE") && is_one_of(exponent, decimal_digits))
                end = digits_from(exponent);
        }
        add(Lexeme::Kind::number, take(end));
        std::erase(lexemes_.back().text, '_');
    }

    void string() {
        const std::string_view quote = take(1);
        std::string text;
        while (!accept(quote)) {
            if (rest_.empty()) refuse("a string is not closed");
            text += accept("\\") ? escape() : std::string(take(1));
        }
        add(Lexeme::Kind::string, text);
    }

    std::string escape() {
        constexpr std::string_view letters = "\\'\"abfnrtv", meanings = "\\'\"\a\b\f\n\r\t\v";
        if (accept("\n")) return "";
        if (is_one_of(0, letters)) return {meanings[letters.find(take(1))]};
        if (is_one_of(0, "N")) refuse("coild does not implement the escape \\N");
        const bool is_octal = is_one_of(0, "01234567");
        const std::size_t length = is_octal      ? 3
                                   : accept("x") ? 2
                                   : accept("u") ? 4
                                   : accept("U") ? 8
                                                 : 0;
        if (length == 0) return "\\";
        const std::string_view digits = rest_.substr(0, length);
        std::uint32_t point = 0;
        const std::size_t used =
            std::from_chars(digits.data(), digits.data() + digits.size(), point, is_octal ? 8 : 16)
                .ptr -
            digits.data();
        if ((!is_octal && used != length) || point > 0x10FFFF ||
            (point >= 0xD800 && point < 0xE000)) {
            refuse("an escape names no character");
        }
        take(used);
        return utf8_of(point);
    }

    std::string_view source_;
    std::string_view rest_;
    int line_ = 1;
    std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
    return Lexer(with_plain_newlines(source)).run();
}

}  // namespace coild::model::jinja
