// The target that splits what a model writes into its thought, its content and its calls.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/chat/reply_reader.h"
#include "model/chat/tool_support.h"
#include "model/io/utf8.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

using CallMode = model::CallRules::Mode;

struct SplitReply {
    std::string thought, content;
    std::vector<std::pair<std::string, std::string>> calls;  ///< Names and arguments.

    bool operator==(const SplitReply&) const = default;
};

/// One of each kind that the served families have.
model::CallSyntax call_syntax_named(std::string_view name) {
    using enum model::Dialect;
    if (name == "bare") return {R"({"name": ")", R"(", "parameters": )", "}"};
    if (name == "ids") return {"[TOOL_CALLS]", "[CALL_ID]sample0id[ARGS]", "", "[TOOL_CALLS]"};
    if (name == "channels")
        return {"<|channel|>commentary to=functions.", " <|constrain|>json<|message|>"};
    if (name == "python")
        return {"<|tool_call_start|>[", "(", ")]<|tool_call_end|>", "), ", python};
    if (name == "gemma")
        return {"<|tool_call>call:", "", "<tool_call|>", "<tool_call|><|tool_call>call:", gemma};
    if (name != "tagged") return model::general_call_syntax();
    const std::string open = "<tool_call>\n<function=", close = "</function>\n</tool_call>";
    return {open, ">\n", close, close + '\n' + open, tagged};
}

/// Reads the text in pieces of whole characters, each of at least `piece_bytes`.
SplitReply split_reply(const model::ReplyRules& rules, std::string_view text,
                       std::size_t piece_bytes) {
    model::ReplyReader reader(rules);
    SplitReply reply;
    const auto is_whole = [](std::string_view part) {
        return model::valid_utf8_length(part) == part.size();
    };
    do {
        std::size_t size = std::min(piece_bytes, text.size());
        while (size < text.size() && model::continues_character(text[size])) ++size;
        const model::ReplyDelta delta = reader.read(text.substr(0, size), size == text.size());
        text.remove_prefix(size);
        expect(is_whole(delta.thought) && is_whole(delta.content), "each piece is UTF-8");
        reply.thought += delta.thought;
        reply.content += delta.content;
        for (const model::ReplyDelta::Call& call : delta.calls) {
            if (!call.name.empty()) reply.calls.emplace_back(call.name, "");
            expect(call.index + 1 == reply.calls.size(), "calls come in order, with a name first");
            expect(is_whole(call.arguments), "each piece of arguments is UTF-8");
            reply.calls.back().second += call.arguments;
        }
    } while (!text.empty());
    return reply;
}

void check_reply(const model::ReplyRules& rules, const std::string& text) {
    const SplitReply reply = split_reply(rules, text, text.size());
    for (const std::size_t piece_bytes : {std::size_t{1}, 2 + text.size() % 16})
        expect(reply == split_reply(rules, text, piece_bytes), "the pieces make no difference");
    expect(reply.thought.size() + reply.content.size() <= text.size(), "no text is read twice");
    expect(rules.calls.parallel || reply.calls.size() <= 1, "only parallel calls are several");
    for (const auto& [name, arguments] : reply.calls) {
        expect(std::ranges::count(rules.calls.tools, name, &model::Tool::name) == 1,
               "a call is of a tool that was offered");
        // The automaton vouches for the arguments of a required call, and there is none here.
        expect(rules.calls.mode == CallMode::required ||
                   nlohmann::json::parse(arguments, nullptr, false).is_object(),
               "a call's arguments are a JSON object");
    }
}

}  // namespace

/// A model's output, which may call `f` and `fg`. The part "syntax" names the model's own, and
/// "schema" is that of `f`. The names of further parts turn on other rules.
void fuzz_reply(std::string_view input) {
    using Start = model::ReplyRules::Start;
    std::map<std::string, std::string> parts = texts_of(input);
    const std::string text = model::repair_utf8(parts[""]);
    expect(split_reply({}, text, 1) == SplitReply{.content = text}, "plain text is left as it is");

    const model::CallSyntax syntax = call_syntax_named(parts["syntax"]);
    model::ReplyRules rules{
        .start = parts.contains("thought") ? Start::thought : Start::open,
        .thoughts = {model::thought_syntaxes.begin(), model::thought_syntaxes.end()},
        .has_constrained_content = parts.contains("constrained"),
        .calls = {.tools = {{"f", parts["schema"]}, {"fg", "{}"}},
                  .parallel = !parts.contains("single"),
                  .syntax = syntax,
                  .openings = syntax.openings()},
        .has_answer_tags = parts.contains("tags")};
    if (parts["syntax"] != "channels") std::erase(rules.thoughts, model::analysis_channel);
    for (const CallMode mode : {CallMode::loose, CallMode::enforced, CallMode::required}) {
        rules.calls.mode = mode;
        check_reply(rules, text);
    }
    // No output is an error to the reader, so this keeps the seeds from decaying into plain text.
    rules.calls.mode = CallMode::loose;
    if (split_reply(rules, text, text.size()).calls.empty())
        throw std::runtime_error("The reply has no call.");
}

}  // namespace coild::tests
