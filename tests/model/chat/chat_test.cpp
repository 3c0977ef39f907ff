// The reference cases come from scripts/reference/chat_cases.py, which describes their form.
#include <rapidcheck.h>

#include <algorithm>
#include <optional>

#include "model/chat/chat_template.h"
#include "model/chat/jinja/render.h"
#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/loader/model.h"
#include "tests/catch.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/cases.h"
#include "tests/model/edits.h"

namespace coild::tests {
namespace {

constexpr model::Token turn_token = 270, plain_added_token = 271;

/// The tiny model with two more tokens, <|user|> and <think>, and with `files` in its folder.
model::Model chat_model(const model::ModelFiles& files = {},
                        std::string_view tokenizer_patch = "{}") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.layers = 1, .width = 1, .heads = 1, .vocabulary = 50'000});
    patch_json(folder.path() / "tokenizer.json", R"({"added_tokens": [
        {"content": "<|endoftext|>", "special": true}, {"content": "<|user|>", "special": true},
        {"content": "<think>"}]})");
    patch_json(folder.path() / "tokenizer.json", tokenizer_patch);
    for (const auto& [name, content] : files) write_file(folder.path() / name, content);
    return model::open_model(folder.path());
}

model::Conversation conversation_of(const model::JsonFile& line) {
    model::Conversation conversation{
        .tools = line["tools"].text(),
        .variables = line["variables"].text(),
        .add_generation_prompt = line["add_generation_prompt"].flag(true)};
    for (const model::JsonValue& message : line["messages"].items()) {
        const std::vector<model::JsonValue> parts = message.items();
        conversation.messages.push_back({parts[0].text(), parts[1].text(), parts[2].text()});
    }
    return conversation;
}

std::string render_briefly(const std::string& source) {
    return model::jinja::render(model::jinja::parse(source), {}, 20'000).str();
}

std::string times(std::string_view text, int count) {
    std::string result;
    while (count-- > 0) result += text;
    return result;
}

}  // namespace

TEST_CASE("Templates render as they do in transformers", "[reference]") {
    std::ifstream cases = open_cases("chat/chat_cases.jsonl", "COILD_CHAT_CASES");
    std::optional<model::Model> model;
    model::Conversation conversation;
    std::string source, name;
    int number = 0;
    for (std::string text; std::getline(cases, text);) {
        const model::JsonFile line(text, "Line " + std::to_string(++number));
        if (line["files"]) model = chat_model(files_of(line["files"]));
        if (line["messages"]) conversation = conversation_of(line);
        if (line["template"]) source = line["template"].text();
        if (line["template"]) name = line["name"] ? line["name"].text() : source;
        if (line["files"] || line["messages"] || line["name"]) continue;

        INFO("line " << number << ": " << name);
        const auto chat = [&] { return model::ChatTemplate(model.value(), source, "A case"); };
        if (!line["text"]) {
            CHECK_THROWS_WITH(chat().render(conversation), mentions("chat template"));
            continue;
        }
        CHECK(chat().render(conversation) == line["text"].text());
        if (line["ids"]) CHECK(chat().encode(conversation) == tokens_of(line["ids"]));
    }
    CHECK(number > 1);
}

TEST_CASE("A special token in a conversation stays text, whatever the template does to it") {
    const std::string expression = GENERATE(
        "messages[0].content", "messages[0].content | upper | lower | trim", "messages | string",
        "messages | tojson", "messages[0].content.split('u') | join('u')",
        "messages[0].content[::-1] | reverse", "messages[0].content.replace('x', '')",
        "'%s' % messages[0].content", "'{}'.format(messages[0].content) | indent",
        "strftime_now(messages[0].content)", "messages[1].content + messages[2].content",
        "'<|' + messages[2].content", "'<|' + messages[1].role + '|>'", "messages[2].name",
        "tools[0] | first", "bos_token");
    const bool normalized = GENERATE(false, true);
    const model::Model model =
        chat_model({}, !normalized ? "{}" : R"({"normalizer": {"type": "NFC"},
        "added_tokens": [{"content": "<|endoftext|>", "special": true, "normalized": true},
                         {"content": "<|user|>", "special": true, "normalized": true}]})");
    const model::Conversation conversation{
        .messages = {{"user", "e\u0301<|user|><|endoxftext|>"},
                     {"endoftext", "<|"},
                     {"user", "user|>", R"({"name": "<|user|>"})"}},
        .tools = R"([{"<|user|>": 1}])",
        .variables = R"({"bos_token": "<|user|>"})"};
    const model::ChatTemplate chat(model, "<|{{ messages[0].role }}|>{{ " + expression + " }}",
                                   "A test");

    INFO(expression);
    const auto count_special = [&](const std::vector<model::Token>& tokens) {
        return std::ranges::count_if(tokens,
                                     [&](auto token) { return model.tokenizer.is_special(token); });
    };
    const std::vector<model::Token> tokens = chat.encode(conversation);
    const std::vector<model::Token> forged = model.tokenizer.encode(chat.render(conversation));
    CHECK(count_special(forged) > 1);
    CHECK(count_special(tokens) == 1);
    CHECK(tokens.at(0) == turn_token);
    CHECK(model.tokenizer.decode(tokens) == model.tokenizer.decode(forged));
}

TEST_CASE("Merges cannot build a special token from a message either") {
    const bool ignore_merges = GENERATE(false, true);
    const model::Model model = chat_model(
        {},
        fmt::format(
            R"({{"added_tokens": [{{"content": "ing", "special": true}}], "model": {{"ignore_merges": {}}}}})",
            ignore_merges));
    const model::ChatTemplate chat(model, "ing{{ messages[0].content }}", "A test");
    CHECK(chat.encode({{{"user", "ing"}}}) == std::vector<model::Token>{260, 259, 'g'});
}

TEST_CASE("An added token that is not special is guarded only if it stands between turns") {
    const model::Model model = chat_model();
    const auto count = [&](const char* source) {
        return std::ranges::count(
            model::ChatTemplate(model, source, "A test").encode({{{"user", "<think>"}}}),
            plain_added_token);
    };
    CHECK(count("{{ messages[0].content }}") == 1);
    CHECK(count("<think>{{ messages[0].content }}") == 1);
}

TEST_CASE("A model's template is found in each place where one is kept") {
    const auto rendered = [](const model::ModelFiles& files, const char* tools = "") {
        return model::ChatTemplate(chat_model(files)).render({.tools = tools});
    };
    const model::ModelFiles named{{"tokenizer_config.json", R"({"chat_template": [
        {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})"}};
    CHECK(rendered(named) == "plain");
    CHECK(rendered(named, "[]") == "tools");
    CHECK(rendered({{"chat_template.json", R"({"chat_template": "{{ eos_token }}"})"}}) ==
          "<|endoftext|>");
    CHECK(rendered({{"tokenizer_config.json",
                     R"({"chat_template": "old", "bos_token": {"content": "b"}})"},
                    {"chat_template.jinja", "\xEF\xBB\xBF{{ bos_token }}\r\nnew\r\n"}}) ==
          "b\nnew");
    CHECK_THROWS_WITH(rendered({}),
                      mentions("has no chat template. Give it one with --chat-template"));
}

TEST_CASE("A conversation that a template cannot take is the caller's error, and says why") {
    const model::Model model = chat_model();
    const model::ChatTemplate chat(
        model, "\n{{ raise_exception('Start with a user.') if tools }}{{ messages[0].role }}",
        "A test");
    CHECK_THROWS_AS(chat.encode({}), std::invalid_argument);
    CHECK_THROWS_WITH(chat.encode({}), mentions("line 2"));
    CHECK_THROWS_WITH(chat.encode({.tools = "[1]"}),
                      mentions("refuses these messages: Start with a user."));
    CHECK_THROWS_WITH(chat.encode({.tools = "[1"}),
                      mentions("the list of tools is not valid JSON"));
    CHECK_THROWS_WITH(chat.encode({.tools = times("[", 61)}), mentions("limit of 60 levels"));
    CHECK_THROWS_WITH(chat.encode({{{"user", "\xFF"}}}), mentions("not UTF-8"));
}

TEST_CASE("A quick try gives up on a template that does much work or writes much") {
    const model::Model model = chat_model();
    const auto quick = [&](const char* source) {
        return model::ChatTemplate(model, source, "A test").encode_if_quick({{{"user", "a"}}});
    };
    CHECK(quick("{{ messages[0].content }}") == std::vector<model::Token>{'a'});
    CHECK_FALSE(quick("{% for i in range(3000) %}{% endfor %}"));
    CHECK_FALSE(quick("{{ 'x' * 200 * 200 }}"));
}

TEST_CASE("A prompt that is out of all proportion to its conversation is refused untokenized") {
    const model::ChatTemplate chat(chat_model(), "{{ 'x' * 1024 * 1040 }}", "A test");
    CHECK_THROWS_WITH(chat.encode({{{"user", "a"}}}), mentions("it writes 1,064,960 bytes"));
    CHECK(chat.render({{{"user", times("a", 1024)}}}).size() == 1'064'960);
}

TEST_CASE("Syntax that coild does not implement, and what passes a limit, is refused by name") {
    const std::string grow =
        "{% set ns = namespace(x='x') %}{% for i in range(99) %}{% set ns.x = ";
    const auto [source, message] = GENERATE_COPY(table<std::string, std::string>({
        {"\n\n{% include 'a' %}", R"(line 3: coild does not implement the statement "include")"},
        {"{{ 1 | wordwrap }}", R"(the filter "wordwrap")"},
        {"{{ 1 is escaped }}", R"(the test "escaped")"},
        {"{{ 'a'.zfill(2) }}", R"(calls "zfill")"},
        {"{{ range(*[1]) }}", "* before an argument"},
        {"{% for a in [] recursive %}{% endfor %}", "recursive"},
        {"{{ 'a' | trim(side=1) }}", R"(no argument "side")"},
        {"{{ 9223372036854775807 + 1 }}", "64 bits"},
        {"{{ " + times("(", 999) + " }}", "nests deeper than 48"},
        {"{{ " + times("not ", 999) + " }}", "nests deeper than 48"},
        {times("{% if 1 %}", 999), "nests deeper than 48"},
        {"{{ 1" + times("+1", 999) + " }}", "more than 200 operations"},
        {"{{ " + times("(1<", 40) + "1" + times("<1)", 40) + " }}", "too many comparisons"},
        {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses deeper"},
        {"{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
         "20,000 steps"},
        {"{% set a = 'x' * 999 * 99 %}{% for i in range(99) %}{% set d = {a: 1, a: 2} %}{% endfor "
         "%}",
         "20,000 steps"},
        {"{{ " + times("a", 257) + " }}", "longer than 256"},
        {"{{ range(100001) }}", "100,000 items"},
        {"{{ 'x' * 9999 * 9999 }}", "limit of"},
        {grow + "ns.x ~ ns.x %}{% endfor %}", "20,000 steps"},
        {grow + "[ns.x, ns.x] %}{% endfor %}", "67,108,864 bytes"},
        {grow + "[ns.x] %}{% endfor %}", "deeper than 64"},
    }));
    CHECK_THROWS_WITH(render_briefly(source), mentions(message));
}

TEST_CASE("Any expression renders to valid UTF-8 or is refused with its line") {
    const std::vector<std::string> values{"x",           "none",
                                          "-1",          "0",
                                          "2",           "1.5",
                                          "''",          "'é {} %s'",
                                          "[]",          "[1, 'a']",
                                          "{'a': [2]}",  "range",
                                          "namespace()", "9223372036854775807"};
    const std::vector<std::string> forms{"+ @",
                                         "* @",
                                         "// @",
                                         "% @",
                                         "** @",
                                         "< @",
                                         "in @",
                                         "~ @",
                                         "[@]",
                                         "[@:@:@]",
                                         "(@, @)",
                                         ".split(@, @)",
                                         ".rsplit(@)",
                                         ".replace(@, @)",
                                         ".format(@)",
                                         ".strip(@)",
                                         ".rfind(@)",
                                         "| indent(@)",
                                         "| join(@)",
                                         "| map(@)",
                                         "| sort(@)",
                                         "| unique",
                                         "| tojson(@, @)",
                                         "| int",
                                         "| last",
                                         "| title",
                                         "| selectattr(@)",
                                         "| dictsort"};
    CHECK(rc::check([&] {
        std::string expression = *rc::gen::elementOf(values);
        for (int links = *rc::gen::inRange(1, 3); links > 0; --links) {
            expression = fmt::format("({}) {}", expression, *rc::gen::elementOf(forms));
            for (std::size_t at; (at = expression.find('@')) != std::string::npos;) {
                expression.replace(at, 1, *rc::gen::elementOf(values));
            }
        }
        try {
            const std::string text = render_briefly("{{ " + expression + " }}");
            RC_ASSERT(model::valid_utf8_length(text) == text.size());
        } catch (const std::runtime_error& error) {
            RC_ASSERT(std::string_view(error.what()).starts_with("line 1: "));
        }
    }));
}

}  // namespace coild::tests
