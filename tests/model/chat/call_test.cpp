#include <fmt/format.h>

#include <cstdlib>

#include "model/chat/chat_format.h"
#include "model/chat/history.h"
#include "model/chat/reply_constraint.h"
#include "model/loader/model.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/chat/replies.h"
#include "tests/model/constraint/automata.h"

namespace coild::tests {
namespace {

using nlohmann::json;
using Mode = model::CallRules::Mode;

const model::Model& calling_model() {
    static const model::Model tiny = [] {
        const TemporaryFolder folder;
        write_tiny_model(folder.path(), {.layers = 1, .width = 1, .heads = 1});
        return model::open_model(folder.path());
    }();
    return tiny;
}

model::ChatFormat format_of(const std::string& source) {
    return {{calling_model(), source, "A test"}, calling_model()};
}

/// A template that writes each call as `call` does, given the call `c` and its function `f`.
model::ChatFormat format_with(const std::string& call) {
    return format_of(
        "{{ tools | length if tools }}{{ tools[0].function.name if tools }}|{% for m in messages "
        "%}{{ m.role }}:{{ m.content }}"
        "{% for c in m.tool_calls | default([]) %}{% set f = c.function %}" +
        call + "{% endfor %}<end>{% endfor %}");
}

std::string prompt_of(const model::ChatFormat& format, const model::Conversation& conversation) {
    return calling_model().tokenizer.decode(format.encode(conversation));
}

model::Message call_message(const std::vector<json>& functions) {
    json calls = json::array();
    for (const json& function : functions) calls.push_back({{"function", function}});
    return {"assistant", "", json{{"tool_calls", calls}}.dump()};
}

/// Two calls and their results, with neither ids nor descriptions.
model::Conversation two_calls() {
    json tools;
    for (const model::Tool& tool : sample_call_rules({}).tools)
        tools.push_back(
            {{"type", "function"},
             {"function", {{"name", tool.name}, {"parameters", json::parse(tool.schema)}}}});
    return {{{"user", "QUESTION"},
             call_message(
                 {{{"name", "f"}, {"arguments", R"({"n": 12, "s": "7 é"})"}}, {{"name", "fg"}}}),
             {"tool", "RESULT1"},
             {"tool", "RESULT2"}},
            tools.dump()};
}

std::pair<std::string, json> split_call(const std::string& call) {
    return {call.substr(0, call.find(' ')), json::parse(call.substr(call.find(' ')))};
}

/// What the template writes of calls is read back, and what the automaton lets a model write is
/// read as valid calls.
void check_round_trips(const model::ChatFormat& format) {
    const std::string prompt = prompt_of(format, two_calls());
    CAPTURE(prompt);
    CHECK(prompt.find("RESULT1") < prompt.find("RESULT2"));
    CHECK_THAT(prompt, mentions("RESULT2"));
    model::ReplyRules rules{.calls = sample_call_rules(format.call_syntax())};
    const std::size_t start =
        prompt.find(rules.calls.openings.front().trigger, prompt.find("QUESTION"));
    REQUIRE(start != std::string::npos);
    if (format.thought_syntax())
        rules = {model::ReplyRules::Start::open, {*format.thought_syntax()}, false, rules.calls};
    const WholeReply written = read_pieces(rules, {prompt.substr(start)});
    REQUIRE(!written.calls.empty());
    CHECK(split_call(written.calls.front()) ==
          std::pair<std::string, json>{"f", {{"n", 12}, {"s", "7 é"}}});

    rules.start = model::ReplyRules::Start::answer;
    const model::CallSyntax& syntax = rules.calls.syntax;
    const std::string begun = syntax.before_name + 'f' + syntax.before_arguments.substr(0, 1);
    std::mt19937 random(1);
    for (const Mode mode : {Mode::required, Mode::enforced}) {
        rules.calls.mode = mode;
        const model::Automaton automaton = model::compile(
            model::reply_constraint(rules, std::nullopt, false, calling_model().tokenizer));
        for (int round = 0; round < 20; ++round) {
            std::string output =
                random_output(automaton, random, mode == Mode::required ? "" : begun);
            std::erase(output, static_cast<char>(model::Automaton::special_byte));
            CAPTURE(output);
            const WholeReply reply = read_pieces(rules, {output});
            CHECK((reply.content.empty() || mode == Mode::enforced));
            CHECK(!reply.calls.empty());
            for (const std::string& call : reply.calls) {
                const auto [name, given] = split_call(call);
                CHECK((name == "fg"
                           ? given.empty()
                           : given.at("n").is_number_integer() && given.at("s").is_string() &&
                                 given.value("b", json(true)).is_boolean()));
            }
        }
    }
}

}  // namespace

TEST_CASE("A call's syntax is what a template writes in the place of a reply") {
    const model::CallSyntax syntax =
        format_with(" <fn={{ f.name }}>{{ f.arguments | tojson }}</fn>").call_syntax();
    CHECK(syntax.before_name == "<fn=");
    CHECK(syntax.before_arguments == ">");
    CHECK(syntax.after_arguments == "</fn>");
    CHECK(syntax.between == "</fn> <fn=");
}

TEST_CASE("Calls are written, read and enforced in each kind of syntax") {
    const auto [call, before_name] = GENERATE(table<std::string, std::string>({
        {"<c>{{ f.name }}:{{ f.arguments | tojson }}</c>", "<c>"},
        {R"({{ '{' }}"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}})",
         R"({"name": ")"},
        {"[CALLS]{{ f.name }}[ID]{{ c.id if c.id | length == 9 else raise_exception('id') "
         "}}[ARGS]{{ f.arguments | tojson }}",
         "[CALLS]"},
        {"<c>\n<function={{ f.name }}>\n{% for k, v in f.arguments.items() %}<parameter={{ k "
         "}}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</c>",
         "<c>\n<function="},
        {"{{ '<c>[' if loop.first else ', ' }}{{ f.name }}({% for k, v in f.arguments.items() %}{{ "
         "k }}={{ v | tojson }}{{ ', ' if not loop.last }}{% endfor %}){{ ']</c>' if loop.last }}",
         "<c>["},
        {R"(<c>call:{{ f.name }}{{ '{' }}{% for k, v in f.arguments.items() %}{{ k }}:{{ '<|"|>' + v + '<|"|>' if v is string else v }}{{ ',' if not loop.last }}{% endfor %}}</c>)",
         "<c>call:"},
        // These have no syntax that can be learnt.
        {"", R"(<tool_call>[{"name": ")"},
        {"{{ f.arguments | tojson }}{{ f.name }}", R"(<tool_call>[{"name": ")"},
    }));
    const model::ChatFormat format = format_with(call);
    CHECK(format.call_syntax().before_name == before_name);
    check_round_trips(format);
}

// The templates are other people's work, so they are not in the repository.
TEST_CASE("Calls are written, read and enforced with the real templates in COILD_TEST_TEMPLATES",
          "[.templates]") {
    const char* folder = std::getenv("COILD_TEST_TEMPLATES");
    REQUIRE(folder != nullptr);
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
        if (path.extension() != ".jinja") continue;
        DYNAMIC_SECTION(path.filename().string()) {
            const model::ChatFormat format = format_of(read_file(path));
            fmt::print("{}: {}\n", path.stem().string(),
                       json(format.call_syntax().before_name).dump());
            check_round_trips(format);
        }
    }
}

TEST_CASE("Earlier calls with empty, missing or null arguments have an empty object") {
    const model::ChatFormat format = format_with(GENERATE(
        "@{{ f.name }} {{ f.arguments | tojson }}", "{{ '@' + f.name + ' ' + f.arguments }}"));
    const model::Message calls = call_message({{{"name", "a"}},
                                               {{"name", "b"}, {"arguments", ""}},
                                               {{"name", "c"}, {"arguments", "null"}}});
    CHECK(prompt_of(format, {{calls}}) == "|assistant:@a {}@b {}@c {}<end>");
}

TEST_CASE("A message may have only so many calls") {
    const model::Message calls = call_message(std::vector<json>(4097, {{"name", "a"}}));
    CHECK_THROWS_WITH(prompt_of(format_with(""), {{calls}}), mentions("the limit is 4,096"));
}

TEST_CASE("A template that takes one call at a time gets each before its own result") {
    const model::ChatFormat format = format_with(
        "{{ raise_exception('one') if not loop.first }}@{{ f.name }} {{ f.arguments | tojson }}");
    const std::string calls =
        R"({"tool_calls": [{"id": "1", "function": {"name": "a"}}, {"id": "2", "function": {"name": "b"}}]})";
    CHECK(prompt_of(format, {{{"assistant", "", calls},
                              {"tool", "B", R"({"tool_call_id": "2"})"},
                              {"tool", "A", R"({"tool_call_id": "1"})"}}}) ==
          "|assistant:@a {}<end>tool:A<end>assistant:@b {}<end>tool:B<end>");
}

TEST_CASE("A history with tools that the template refuses is written as text") {
    const model::ChatFormat format = format_with(
        "@{{ f.name }} {{ f.arguments | tojson }}{{ f.arguments.items() and '' or '' }}");
    CHECK(prompt_of(format, {{{"user", "a"},
                              call_message({{{"name", "f"}, {"arguments", "{broken"}}}),
                              {"tool", "r"},
                              {"user", "b"}}}) ==
          "|user:a<end>assistant:<tool_call>[{\"name\": \"f\", \"arguments\": "
          "{}}]</tool_call><end>user:The tool's result: r\nb<end>");
}

TEST_CASE("Results are matched to calls by id or else in order, and strays keep their order") {
    const std::string calls = R"({"tool_calls": [{"id": "1"}, {"id": "2"}, {"id": "1"}]})";
    const model::Conversation history{{{"assistant", "", calls},
                                       {"tool", "Z", R"({"tool_call_id": "9"})"},
                                       {"tool", "Y", R"({"tool_call_id": "8"})"},
                                       {"tool", "A", R"({"tool_call_id": "1"})"},
                                       {"tool", "B"},
                                       {"tool", "C", R"({"tool_call_id": "1"})"},
                                       {"user", "U"}}};
    const bool short_ids = GENERATE(false, true);
    const model::ToolSupport one_at_a_time{
        .writes_calls = true, .writes_results = true, .needs_short_ids = short_ids};
    std::string order;
    for (const model::Message& message : model::adapted(history, one_at_a_time).messages)
        order += message.role == "assistant" ? "@" : message.content;
    CHECK(order == "@A@B@CZYU");
}

TEST_CASE("An end token without bytes does not hide a template's syntax for calls") {
    model::Model padded = calling_model();
    padded.generation.end_tokens.push_back(tiny_end_token + 1);
    const model::ChatFormat usual = format_with("<fn={{ f.name }}>{{ f.arguments | tojson }}</fn>");
    CHECK(model::ChatFormat(usual.chat_template(), padded).call_syntax().before_name == "<fn=");
}

}  // namespace coild::tests
