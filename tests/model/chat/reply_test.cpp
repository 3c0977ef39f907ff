#include <rapidcheck.h>

#include "model/chat/tool_support.h"
#include "tests/model/chat/replies.h"

namespace coild::tests {
namespace {

using ReplyStart = model::ReplyRules::Start;
using CallMode = model::CallRules::Mode;

model::ReplyRules free_rules(const model::CallSyntax& syntax = model::general_call_syntax()) {
    return {ReplyStart::open,
            {model::thought_syntaxes.begin(), model::thought_syntaxes.end()},
            false,
            sample_call_rules(syntax)};
}

void check_reply(const model::ReplyRules& rules, const std::string& text,
                 const WholeReply& expected) {
    CAPTURE(text);
    CHECK(read_pieces(rules, {text}) == expected);
    CHECK(read_pieces(rules, single_bytes(text)) == expected);
}

}  // namespace

TEST_CASE("A thought is set apart in each family's syntax") {
    const auto [text, thought, content] = GENERATE(table<std::string, std::string, std::string>({
        {"<think>dark</think>done", "dark", "done"},
        {"\n<think>\na < b\n\nc </thin\n</think>\n\ndone ", "a < b\n\nc </thin", "done "},
        {"<think>\n\n</think>\n\ndone", "", "done"},
        {"<think>cut sho", "cut sho", ""},
        {"<|channel>thought\ndark\n<channel|>done", "dark", "done"},
        {"[THINK]dark[/THINK]done", "dark", "done"},
        {"<|channel|>analysis<|message|>dark<|end|><|start|>assistant<|channel|>final<|message|>"
         "done",
         "dark", "done"},
        {"<|channel|>final <|constrain|>json<|message|>{}", "", "{}"},
        {"<|channel|>analysis<|message|>dark<|end|><|start|>assis", "dark", ""},
        {R"(<think><tool_call>{"name": "fg"}</tool_call></think>no)",
         R"(<tool_call>{"name": "fg"}</tool_call>)", "no"},
        {" Write <think>a</think>.", "", " Write <think>a</think>."},
        {"<thin", "", "<thin"},
    }));
    check_reply(free_rules(), text, {thought, content});
}

TEST_CASE("A thought that the template has opened needs only its end") {
    check_reply({ReplyStart::thought, {model::think_tags}}, "\ndark\n</think>\n\ndone",
                {"dark", "done"});
    check_reply({ReplyStart::thinking, {model::think_tags}}, " on</think>done", {" on", "done"});
    check_reply({ReplyStart::thought, {model::think_tags}, true}, "a</think>\n\n b ", {"a", " b "});
}

TEST_CASE("Granite's tags around an answer are dropped, but only after a thought") {
    const model::ReplyRules rules{
        .start = ReplyStart::open, .thoughts = {model::think_tags}, .has_answer_tags = true};
    check_reply(rules, "<think>a</think>\n<response>\nb <c></response>", {"a", "b <c>"});
    check_reply(rules, "<response>b</response>", {"", "<response>b</response>"});
}

TEST_CASE("Calls are read in every syntax, whatever the template's is") {
    const std::string one = R"(f {"n":1})", none = "fg {}";
    const auto [text, content,
                calls] = GENERATE_COPY(table<std::string, std::string, std::vector<std::string>>({
        {"Look:\n<tool_call>\n{\"name\": \"f\", \"arguments\": "
         "{\"n\":1}}\n</tool_call>\n<tool_call>{\"name\":\"fg\"}",
         "Look:",
         {one, none}},
        {R"(<tool_call>{"arguments": "{\"n\":1}", "name": "functions.f"}}</tool_c)", "", {one}},
        {R"([TOOL_CALLS][{"name": "f", "arguments": {"n":1}, "id": "a"}, {"name": "fg", "arguments": null}])",
         "",
         {one, none}},
        {R"([TOOL_CALLS]f[CALL_ID]a1b2c3d4e[ARGS]{"n":1}[TOOL_CALLS]fg[ARGS]{})", "", {one, none}},
        {R"({"name": "f", "parameters": {"n":1}}; {"type": "function", "name": "fg", "parameters": {}})",
         "",
         {one, none}},
        {R"(<|python_tag|>{"type": "function", "function": {"name": "fg"}})", "", {none}},
        {"```json\n{'name': 'f', 'arguments': {'n': 1,},}\n```\nDone.", "\nDone.", {one}},
        {R"(functools[{"name": "fg", "arguments": {}}])", "", {none}},
        {R"(<|tool_call|>[{"name": "fg", "arguments": {}}]<|/tool_call|>)", "", {none}},
        {R"(<function=f>{"n":1}</function>)", "", {one}},
        {"<tool_call>\n<function=f>\n<parameter=n>\n1\n</parameter>\n<parameter=s>\n7\n\n</"
         "parameter>\n<parameter=b>\nTrue\n</parameter>\n</function>\n</tool_call>",
         "",
         {R"(f {"n":1,"s":"7\n","b":true})"}},
        {"So <function=f>\n<parameter=s>\n<b>\n<parameter=n>\n1\n</function>",
         "So",
         {R"(f {"s":"<b>","n":1})"}},
        {R"(<|tool_call_start|>[f(s='it\'s "\d"', b=None, n=(1, [2])), fg()]<|tool_call_end|>Wait.)",
         "Wait.",
         {R"(f {"s":"it's \"\\d\"","b":null,"n":[1,[2]]})", none}},
        {"[f(n=1)]", "", {one}},
        {"<|tool_call>call:f{n:1,s:<|\"|>a\"\n}<|\"|>}<tool_call|>",
         "",
         {R"(f {"n":1,"s":"a\"\n}"})"}},
        {"<|channel|>commentary<|message|>Wait. <|end|><|start|>assistant<|channel|>commentary "
         "to=functions.f <|constrain|>json<|message|>{\"n\":1}",
         "Wait. ",
         {one}},
        {" to=functions.fg<|channel|>commentary json<|message|>{}<|call|>", "", {none}},
    }));
    check_reply(free_rules(), text, {"", content, calls});
}

TEST_CASE("What is no call of a listed tool stays content, to the byte") {
    const std::string text = GENERATE(
        as<std::string>(), " Hello <tool \n", "fg() gives the time.", R"(Send {"name": "fg"})",
        R"({"name": "f", "age": 36})", R"(<tool_call>{"name": "other"}</tool_call>)",
        R"(<tool_call>{"name": "f", "arguments": {"n": one}})",
        R"(<tool_call>{"name": "f", "arguments": {"s": "a)", "<function=f>\n<parameter=n>\n1",
        "```python\nfg()\n```", "[f(1)]", "[1, 2]", "<tool_call>f(n=" + std::string(100, '['));
    check_reply(free_rules(), text, {"", text});
}

TEST_CASE("A broken call does not swallow the next one") {
    const std::string broken = GENERATE("<", "<c>f", "<c>f:{", "<c>f:{\"a\nb", "<c>f:{,}");
    check_reply(free_rules({"<c>\n", ": ", "\n</c>"}), broken + R"(<c>fg:{"\\":"\"}"}</c>)",
                {"", broken, {R"(fg {"\\":"\"}"})"}});
}

TEST_CASE("Where calls are enforced, one that the automaton has not seen stays content") {
    model::ReplyRules rules = free_rules();
    rules.calls.mode = CallMode::enforced;
    for (const std::string text :
         {R"({"name": "f"})", R"(<tool_call >[{"name": "f", "arguments": {}}])"})
        check_reply(rules, text, {"", text});
}

TEST_CASE("However a reply is cut, its thought, content and calls are the same") {
    const std::vector<std::string> marks{"<think>",
                                         "</think>",
                                         "<|channel|>",
                                         "analysis",
                                         "final",
                                         "<|message|>",
                                         "<|end|>",
                                         "<|start|>assistant",
                                         " to=functions.f",
                                         "<tool_call>",
                                         "</tool_call>",
                                         "[TOOL_CALLS]",
                                         "[ARGS]",
                                         "<function=f>",
                                         "<parameter=s>",
                                         "</parameter>",
                                         "</function>",
                                         "```",
                                         R"({"name": "f", "arguments": )",
                                         R"(<tool_call>[{"name": "fg", "arguments": {})",
                                         "call:f",
                                         "f(",
                                         "n=",
                                         "<|\"|>",
                                         "{}",
                                         "{s:",
                                         "{\"n\":",
                                         "}",
                                         "[",
                                         "]",
                                         ")",
                                         ",",
                                         "; ",
                                         "\"",
                                         "'",
                                         "\\",
                                         " ",
                                         "\n",
                                         "<",
                                         "1",
                                         "a"};
    int with_calls = 0, with_thoughts = 0;
    const auto holds = [&] {
        model::ReplyRules rules = free_rules();
        rules.start = *rc::gen::element(ReplyStart::open, ReplyStart::open, ReplyStart::thought,
                                        ReplyStart::answer);
        if (*rc::gen::arbitrary<bool>()) std::swap(rules.thoughts[0], rules.thoughts[1]);
        rules.calls.mode = *rc::gen::element(CallMode::loose, CallMode::loose, CallMode::enforced,
                                             CallMode::required);
        rules.calls.parallel = *rc::gen::arbitrary<bool>();
        rules.has_constrained_content = *rc::gen::element(false, false, true);
        std::string text;
        for (const std::string& word :
             *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(marks)))
            text += word;
        std::vector<std::string> pieces;
        for (std::size_t at = 0; at <= text.size();
             at += pieces.back().size() + (at == text.size() ? 1 : 0))
            pieces.push_back(
                text.substr(at, *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 20))));
        const WholeReply whole = read_pieces(rules, {text});
        RC_ASSERT(read_pieces(rules, pieces) == whole);
        RC_ASSERT(read_pieces(rules, single_bytes(text)) == whole);
        RC_ASSERT(rules.start != ReplyStart::answer || !whole.calls.empty() ||
                  whole.content == text);
        with_calls += whole.calls.empty() ? 0 : 1;
        with_thoughts += whole.thought.empty() ? 0 : 1;
    };
    CHECK(rc::check([&] {
        for (int round = 0; round < 20; ++round) holds();
    }));
    CHECK(with_calls > 100);
    CHECK(with_thoughts > 100);
}

TEST_CASE("A parameter that is a number with stray bytes becomes a string") {
    const auto [value, quoted] = GENERATE(table<std::string, std::string>({
        {std::string("1\0x", 3), R"("1\u0000x")"},
        {"\uFEFF1", "\"\uFEFF1\""},
    }));
    check_reply(free_rules(), "<function=f><parameter=n>" + value + "</parameter></function>",
                {"", "", {"f {\"n\":" + quoted + "}"}});
}

}  // namespace coild::tests
