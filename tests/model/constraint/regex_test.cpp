#include "model/io/utf8.h"
#include "model/tokenizer/pattern.h"
#include "tests/model/constraint/automata.h"

namespace coild::tests {
namespace {

model::Automaton regex_automaton(const std::string& regex) {
    return compile_part(model::ConstraintPart::Kind::regex, regex);
}

std::string random_regex(std::mt19937& random, int depth, bool may_assert) {
    const auto one_of = [&](std::initializer_list<const char*> texts) {
        return std::string(texts.begin()[random() % texts.size()]);
    };
    const auto kind = depth == 0 ? 0 : random() % (may_assert ? 8 : 6);
    if (kind == 0)
        return one_of({"a", "b", "é", ".", "[^a]", "[b-é]", "\\d", "\\D", "[^\\dé]", ""});
    const std::string first = random_regex(random, depth - 1, may_assert && kind > 2);
    if (kind <= 2) return "(" + first + ")" + one_of({"*", "+?", "?", "{2}", "{0,2}", "{2,}"});
    const std::string second = random_regex(random, depth - 1, may_assert);
    if (kind <= 4) return first + second;
    if (kind == 5) return "(?:" + first + "|" + second + ")";
    if (kind == 6) return first + one_of({"^", "$"}) + second;
    return one_of({"(?=", "(?!"}) + first + ")" + second;
}

/// Every text of one to four characters from a small alphabet. A Pattern finds no empty match.
std::vector<std::string> short_texts() {
    std::vector<std::string> texts{""};
    for (std::size_t index = 0; index < 1 + 4 + 16 + 64; ++index)
        for (const char* letter : {"a", "b", "é", "7"}) texts.push_back(texts[index] + letter);
    return {texts.begin() + 1, texts.end()};
}

}  // namespace

TEST_CASE("Random regexes match the short texts that they match in PCRE2") {
    std::mt19937 random(1);
    const std::vector<std::string> texts = short_texts();
    for (int round = 0; round < 300; ++round) {
        // The last alternative keeps it from being refused for matching nothing.
        const std::string regex = random_regex(random, 4, true) + "|!";
        CAPTURE(regex);
        const model::Automaton automaton = regex_automaton(regex);
        const model::Pattern reference("\\A(?:" + regex + ")\\z");
        std::vector<std::string> wrong;
        for (const std::string& text : texts)
            if (oracle::accepts(automaton, text) != reference.found_in(text)) wrong.push_back(text);
        CAPTURE(wrong);
        CHECK(wrong.empty());
        if (round % 4 == 0) check_promises(automaton);
    }
}

TEST_CASE("What a regex's automaton writes is UTF-8 that PCRE2 matches") {
    const auto [regex, example] = GENERATE(table<std::string, std::string>({
        {R"(^(?<year>\d{4})-(?P<month>0[1-9]|1[0-2])$)", "2024-11"},
        {R"([\w.+-]+@[a-z]+\.(com|org))", "a.b+c@d.org"},
        {R"(\S\s\D\W.)", "é\t字-🐱"},
        {R"(\p{Lu}\p{L}{1,3}\P{L})", "Éßж字1"},
        {R"([^\x00-\x7f]{3})", "\u0080\uFFFF\U0010FFFF"},
        {R"([ő-😀]\x41\t\.\/\\)", "\uD7FFA\t./\\"},
        {R"(a{b}]{1}[-a][a-][\]\b])", "a{b}]--\b"},
        {R"((?=.*[A-Z])(?=.*\d)(?!.*  ).{4,6})", "a 1 B"},
    }));
    CAPTURE(regex);
    const model::Automaton automaton = regex_automaton(regex);
    const model::Pattern reference("\\A(?:" + regex + ")\\z");
    CHECK(oracle::accepts(automaton, example));
    std::mt19937 random(2);
    for (int round = 0; round < 50; ++round) {
        const std::string output = random_output(automaton, random);
        CAPTURE(output);
        REQUIRE(model::valid_utf8_length(output) == output.size());
        CHECK(reference.found_in(output));
    }
}

TEST_CASE("A regex refuses a text that just one of Python and ECMAScript would match") {
    const auto [regex, text] = GENERATE(table<std::string, std::string>({
        {"\\d", "٣"},
        {"\\D", "٣"},
        {"[^\\d]", "٣"},
        {"(?!\\d).", "٣"},
        {"\\w", "é"},
        {"\\W", "é"},
        {"\\s", "\x1C"},
        {"\\S", "\x1C"},
        {"\\S", "\uFEFF"},
        {".", "\r"},
        {".", "\u2028"},
        {"a$\\s?", "a\n"},
        {"(?!a$)a\\s", "a\n"},
    }));
    CAPTURE(regex);
    CHECK_FALSE(oracle::accepts(regex_automaton(regex), text));
}

TEST_CASE("A regex that is malformed, unsupported or too large is refused by its cause") {
    const auto [regex, cause] = GENERATE(table<std::string, std::string>({
        {"(a)\\1", "a backreference at byte 3"},
        {"(?P<a>a)(?P=a)", "a backreference"},
        {"(?<=a)b", "a lookbehind"},
        {"\\ba", "a word boundary"},
        {"(?i)a", "an inline flag"},
        {"(?>a)", "an atomic group"},
        {"a++", "a possessive quantifier"},
        {"[[:alpha:]]", "a POSIX class"},
        {"(^a)*", "a repeated anchor"},
        {"\\p{Greek}", "an unknown property"},
        {"\\q", "an unknown escape"},
        {"\\01", "an octal escape"},
        {"\\u12", "a malformed escape"},
        {"a\\", "a \\ at its end"},
        {"(?<a", "a malformed group name"},
        {"(a", "a group that is not closed"},
        {"a)", "closes no group"},
        {"[a-", "a class that is not closed"},
        {"[]a]", "begins with ]"},
        {"[b-a]", "a range out of order"},
        {"a**", "nothing to repeat"},
        {"a{,2}", "without a minimum"},
        {"a{2,1}", "counts out of order"},
        {"a{99999999999}", "a count above 100,000"},
        {"a^b", "matches no text"},
        {"\\ud800", "matches no text"},
        {"\xC3", "not UTF-8"},
        {repeated("(", 60'000), "nested more than 64 deep"},
        {"a{16384}", "more than 16,384 states"},
        {".{16000}0123456789abcdefghijklmnopqrstuvwxyz", "more than 524,288 entries"},
        {repeated("(a?){9999}", 200), "more than 250,000 expressions"},
        {"(a?){5000}", "more than 4,000,000 steps"},
        {std::string(65'537, '|'), "the limit is 65,536"},
        {std::string((1 << 20) + 1, 'a'), "the limit is 1,048,576"},
    }));
    CHECK_THROWS_WITH(regex_automaton(regex), mentions(cause));
}

TEST_CASE("A regex may reach the limits of nesting and of states") {
    CHECK(oracle::accepts(regex_automaton(repeated("(", 64) + "a" + repeated(")", 64)), "a"));
    CHECK(oracle::accepts(regex_automaton("a{16383}"), repeated("a", 16383)));
}

}  // namespace coild::tests
