#include "tests/model/constraint/automata.h"

namespace coild::tests {
namespace {

using Texts = std::vector<std::string>;

model::Automaton grammar_automaton(const std::string& grammar) {
    return compile_part(model::ConstraintPart::Kind::grammar, grammar);
}

}  // namespace

TEST_CASE("A grammar's automaton takes its texts and no others") {
    const auto [grammar, accepted, refused] = GENERATE(table<std::string, Texts, Texts>({
        {R"(root ::= "yes" | "no")", {"yes", "no"}, {"", "yesno"}},
        {"\xEF\xBB\xBF# A list\r\nroot ::= item+ # of items\r\nitem ::= \"- \" [^\\r\\n]+ \"\\n\"",
         {"- é\n- b\n"},
         {"- \n", "- a"}},
        {"root ::= (\n  \"a\" |\n  \"b\"\n){2,3} .?", {"ab", "abab", "aa🐱"}, {"a", "aaaaa"}},
        {R"(root ::= "\x41\u00e9\U0001F431\"\\" [a-c\]-]{2} [0-9]{1,})",
         {"Aé🐱\"\\]-12"},
         {"Aé🐱\"\\ad1", "Aé🐱\"\\aa"}},
        {R"(root ::= | "a" root)", {"", repeated("a", 500)}, {"b"}},
        {"root ::= term ([-+] term)*\nterm ::= [0-9]+ | \"(\" root \")\"",
         {"1+(2-(3))", repeated("(", 12) + "1" + repeated(")", 12)},
         {"(1", "1)", "1+"}},
        {R"(root ::= "a" root "a" | "b" root "b" | "c")", {"abcba"}, {"abcab"}},
        {R"(root ::= "é<" root "<é" | "")", {"é<é<<é<é"}, {"é<é<<é"}},
        {R"(root ::= "a" root "b" | "a" root "c" | "")", {"aacb"}, {"aab"}},
    }));
    CAPTURE(grammar);
    const model::Automaton automaton = grammar_automaton(grammar);
    for (const bool expected : {true, false})
        for (const std::string& text : expected ? accepted : refused) {
            CAPTURE(text);
            CHECK(oracle::accepts(automaton, text) == expected);
        }
}

TEST_CASE("A grammar that is malformed or past a limit is refused by its cause") {
    const auto [grammar, cause] = GENERATE(table<std::string, std::string>({
        {R"(start ::= "a")", "root"},
        {"root ::= missing", "missing"},
        {"root ::= \"a\"\nb = \"c\"", "line 2"},
        {R"(root ::= "a)", "line 1"},
        {R"(root ::= "a" root)", "no text"},
        {"root ::= <[100]>", "token"},
        {R"(root ::= "a"{100001})", "100,000"},
        {"root ::= " + repeated("(", 1000), "64"},
        {"root ::= " + repeated("|", 100'000), "100,000 items"},
    }));
    CHECK_THROWS_WITH(grammar_automaton(grammar), mentions(cause));
}

}  // namespace coild::tests
