#include "model/chat/tool_support.h"

#include "model/chat/scanner.h"
#include "model/chat/thought_syntax.h"
#include "model/io/json.h"
#include "model/io/text.h"
#include "model/loader/model.h"

namespace coild::model {
namespace {

constexpr std::string_view sample_reply = "sample_reply";

/// The sample's arguments as each dialect spells them.
constexpr std::pair<Dialect, std::string_view> sample_spellings[]{
    {Dialect::json, sample_arguments},
    {Dialect::json, R"({"sample_key":1})"},
    {Dialect::tagged, "<parameter=sample_key>\n1\n</parameter>\n"},
    {Dialect::python, "sample_key=1"},
    {Dialect::gemma, "{sample_key:1}"}};

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// It is empty if the template refuses the sample.
std::string rendering(const ChatTemplate& chat, const Conversation& sample) {
    try {
        return chat.render(sample);
    } catch (const std::invalid_argument&) {
        return "";
    }
}

/// What the template writes for the sample's calls where it would write a reply.
std::string rendered_calls(const ChatTemplate& chat, Conversation sample, const Model& model) {
    const std::string with_calls = rendering(chat, sample);
    sample.messages.back() = {"assistant", std::string(sample_reply)};
    const std::string with_reply = rendering(chat, sample);
    const std::size_t start = with_reply.find(sample_reply);
    if (start == std::string::npos || with_calls.compare(0, start, with_reply, 0, start) != 0)
        return "";
    std::string_view calls = std::string_view(with_calls).substr(start);
    const std::string_view turn_end =
        std::string_view(with_reply).substr(start + sample_reply.size());
    if (calls.ends_with(turn_end)) calls.remove_suffix(turn_end.size());
    for (const Token token : model.generation.end_tokens) {
        // An id beyond the tokenizer's last has no bytes, and those would be found at once.
        if (const std::string_view end = model.tokenizer.bytes(token); !end.empty())
            calls = calls.substr(0, calls.find(end));
    }
    for (const std::string_view end : call_end_tokens) calls = calls.substr(0, calls.find(end));
    return std::string(trimmed(calls));
}

std::optional<CallSyntax> syntax_of(std::string_view one_call, std::string_view two_calls) {
    for (const auto& [dialect, arguments] : sample_spellings) {
        CallSyntax syntax{.dialect = dialect};
        Scanner one(one_call), two(two_calls);
        syntax.before_name = one.take_until({sample_name});
        if (!one.take(sample_name)) return std::nullopt;
        syntax.before_arguments = one.take_until({arguments});
        if (!one.take(arguments)) continue;
        syntax.after_arguments = one_call.substr(one.position());
        if (dialect == Dialect::python && !syntax.after_arguments.starts_with(')')) continue;
        if (two.take(one.since(0))) {
            const std::string_view between = two.take_until({sample_name});
            if (!two.at_end()) syntax.between = between;
        }
        return syntax;
    }
    return std::nullopt;
}

/// Some templates list the tools, and leave calls to the client. Their models' syntax is known by
/// the markers that they have.
std::optional<CallSyntax> syntax_by_markers(const ChatTemplate& chat, const Tokenizer& tokenizer) {
    const auto has = [&](std::string_view marker) {
        return contains(chat.source(), marker) || tokenizer.find_added(marker);
    };
    if (has("<|tool_call_start|>") || has("<|tool_list_start|>"))
        return CallSyntax{"<|tool_call_start|>[", "(", ")]<|tool_call_end|>", "), ",
                          Dialect::python};
    if (has("<|tool_call|>") || has("<|/tool|>")) {
        return CallSyntax{R"(<|tool_call|>[{"name": ")", R"(", "arguments": )",
                          has("<|/tool|>") ? "}]<|/tool_call|>" : "}]", R"(}, {"name": ")"};
    }
    if (!has("<tool_call>")) return std::nullopt;
    return CallSyntax{"<tool_call>\n{\"name\": \"", R"(", "arguments": )", "}\n</tool_call>",
                      "}\n</tool_call>\n<tool_call>\n{\"name\": \""};
}

ToolSupport::Listing find_listing(const ChatTemplate& chat, const std::string& tools) {
    if (contains(rendering(chat, {{{"user", "a"}}, tools}), sample_name))
        return ToolSupport::Listing::variable;
    const Message system{"system", "a", dump_json({{"tools", tools}})};
    return contains(rendering(chat, {{system, {"user", "a"}}}), sample_name)
               ? ToolSupport::Listing::system_member
               : ToolSupport::Listing::instructions;
}

}  // namespace

// Small models that were taught to call tools outside their templates, such as SmolLM2, know a list
// between these tags.
CallSyntax general_call_syntax() {
    return {R"(<tool_call>[{"name": ")", R"(", "arguments": )", "}]</tool_call>",
            R"(}, {"name": ")"};
}

ToolSupport find_tool_support(const ChatTemplate& chat, const Model& model) {
    ToolSupport support{.syntax = general_call_syntax()};
    const std::string reply(sample_reply);
    support.takes_system_message =
        contains(rendering(chat, {{{"system", reply}, {"user", "a"}}}), reply);
    if (contains(rendering(chat, sample_call(ArgumentForm::string)), sample_arguments))
        support.argument_form = ArgumentForm::string;
    const ArgumentForm form = support.argument_form;

    Conversation sample = sample_call(form);
    const ToolSupport::Listing listing = find_listing(chat, sample.tools);
    if (listing == ToolSupport::Listing::instructions) return support;
    const std::string one_call = rendered_calls(chat, sample, model);
    std::optional<CallSyntax> syntax =
        contains(chat.source(), analysis_channel.open)
            ? CallSyntax{"<|channel|>commentary " + std::string(function_recipient),
                         " <|constrain|>json<|message|>"}
            : syntax_of(one_call, rendered_calls(chat, sample_call(form, 2), model));
    const bool writes_calls = syntax.has_value();
    if (!syntax && one_call.empty()) syntax = syntax_by_markers(chat, model.tokenizer);
    if (!syntax) return support;

    support.listing = listing;
    support.syntax = *syntax;
    support.writes_calls = writes_calls;
    support.needs_short_ids = rendering(chat, sample_call(form, 1, "a_longer_sample_id")).empty();
    sample.messages.push_back({"tool", reply, dump_json({{"tool_call_id", id_placeholder}})});
    support.writes_results = contains(rendering(chat, sample), reply);
    support.needs_descriptions =
        rendering(chat, {{{"user", "a"}}, R"([{"type": "function", "function": {"name": "a"}}])"})
            .empty();
    return support;
}

}  // namespace coild::model
