#include <rapidcheck.h>

#include "model/chat/call_reader.h"
#include "model/loader/model.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"

namespace coild::tests {
namespace {

/// The syntax of a template that writes each call as `call` does, given `f`, its function.
model::CallSyntax syntax_of(const std::string& call) {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.layers = 1, .width = 1, .heads = 1});
    const std::string source =
        "{{ tools }}{% for m in messages %}{{ m.role }}:{{ '(thought)' if loop.last }}"
        "{{ m.content }}{% for c in m.tool_calls | default([]) %}{% set f = c.function %}" +
        call + "{% endfor %}<end>{% endfor %}";
    return model::find_call_syntax({model::open_model(folder.path()), source, "A test"});
}

/// The content, and then each call's name and arguments.
std::vector<std::string> read_reply(const std::vector<std::string>& pieces) {
    const std::vector<std::string> names{"f", "fg"};
    const model::CallPatterns patterns({"<c>\n", ": ", "\n</c>"}, names);
    model::CallReader reader(patterns, model::CallReader::Expect::any_calls);
    std::vector<std::string> reply(1);
    for (const std::string& piece : pieces) {
        const model::ReplyDelta delta = reader.read(piece, &piece == &pieces.back());
        reply.front() += delta.content;
        for (const auto& call : delta.calls) reply.push_back(call.name + call.arguments);
    }
    return reply;
}

}  // namespace

TEST_CASE("A call's syntax is what a template writes in the place of a reply") {
    const model::CallSyntax syntax = syntax_of(" <fn={{ f.name }}>{{ f.arguments | tojson }}</fn>");
    CHECK(syntax.before_name == "<fn=");
    CHECK(syntax.before_arguments == ">");
    CHECK(syntax.after_arguments == "</fn>");
}

TEST_CASE("A template whose calls are not a name and JSON between fixed texts is refused") {
    const std::string call = GENERATE("", "{{ f.name }}({{ f.arguments | length }})",
                                      "{{ f.arguments | tojson }}{{ f.name }}",
                                      "{{ f.name }}{{ f.arguments | tojson }}{{ c.id }}");
    CHECK_THROWS_WITH(syntax_of(call), mentions("with fixed text around them"));
}

TEST_CASE("A broken call does not swallow the next one") {
    const std::string broken =
        GENERATE("<", "<c>f", "<c>f:{", "<c>f:{\"a\nb", "<c>f:{}", "<c>f:{,}");
    CHECK(read_reply({broken + R"(<c>fg:{"\\":"\"}"}</c>)"}) ==
          std::vector<std::string>{broken, R"(fg{"\\":"\"}"})"});
}

TEST_CASE("A reply reads the same however it is cut, and without calls loses nothing") {
    CHECK(rc::check([] {
        const auto words = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(
            rc::gen::element<std::string>("<c>f:", "<c>", "fg: ", "{}", "{}</c>", "</c>",
                                          "{\"a\":", "}", "\"", "\\", " ", "<")));
        std::string text;
        for (const std::string& word : words) text += word;
        std::vector<std::string> bytes;
        for (const char byte : text) bytes.emplace_back(1, byte);
        const std::vector<std::string> whole = read_reply({text});
        RC_ASSERT(read_reply(words) == whole);
        RC_ASSERT(read_reply(bytes) == whole);
        RC_ASSERT(whole.size() > 1 || whole.front() == text);
    }));
}

}  // namespace coild::tests
