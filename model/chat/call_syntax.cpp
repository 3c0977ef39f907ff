#include "model/chat/call_syntax.h"

#include <optional>
#include <string_view>

#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

constexpr std::string_view sample_name = "sample_tool";
constexpr std::string_view sample_id = "sample0id";
constexpr std::string_view sample_arguments = R"({"sample_key": 1})";
constexpr std::string_view sample_reply = "sample_reply";

/// Removes and returns what comes before `marker`, and removes that too.
std::optional<std::string> take_until(std::string_view& text, std::string_view marker) {
    const std::size_t at = text.find(marker);
    if (at == std::string_view::npos) return std::nullopt;
    std::string before(text.substr(0, at));
    text.remove_prefix(at + marker.size());
    return before;
}

/// A call is what the template writes in the place where it would write a reply in words.
std::optional<CallSyntax> syntax_by_difference(std::string_view call, std::string_view words) {
    const auto before_reply = take_until(words, sample_reply);
    if (!before_reply || !call.starts_with(*before_reply)) return std::nullopt;
    call.remove_prefix(before_reply->size());
    if (!call.ends_with(words)) return std::nullopt;
    call = trimmed(call.substr(0, call.size() - words.size()));
    if (call.find(sample_id) != std::string_view::npos) return std::nullopt;

    const auto before_name = take_until(call, sample_name);
    const auto before_arguments = take_until(call, sample_arguments);
    if (!before_name || !before_arguments) return std::nullopt;
    return CallSyntax{*before_name, *before_arguments, std::string(call)};
}

}  // namespace

Conversation sample_call(ArgumentForm form) {
    const std::string_view arguments =
        form == ArgumentForm::object ? sample_arguments : R"("{\"sample_key\": 1}")";
    const std::string calls = fmt::format(R"({{"tool_calls": [{{"id": "{}", "type": "function", )"
                                          R"("function": {{"name": "{}", "arguments": {}}}}}]}})",
                                          sample_id, sample_name, arguments);
    const std::string tools = fmt::format(
        R"([{{"type": "function", "function": {{"name": "{}", "description": "a", "parameters": {}}}}}])",
        sample_name,
        R"({"type": "object", "required": ["sample_key"], )"
        R"("properties": {"sample_key": {"type": "integer", "description": "a"}}})");
    return {.messages = {{"user", "a"}, {"assistant", "", calls}},
            .tools = tools,
            .add_generation_prompt = false};
}

ArgumentForm find_argument_form(const ChatTemplate& chat) {
    try {
        const std::string prompt = chat.render(sample_call(ArgumentForm::string));
        return prompt.find(sample_arguments) != std::string::npos ? ArgumentForm::string
                                                                  : ArgumentForm::object;
    } catch (const std::invalid_argument&) {
        return ArgumentForm::object;
    }
}

CallSyntax find_call_syntax(const ChatTemplate& chat) {
    Conversation conversation = sample_call(find_argument_form(chat));
    std::string call, words;
    try {
        call = chat.render(conversation);
        conversation.messages.back() = {"assistant", std::string(sample_reply)};
        words = chat.render(conversation);
    } catch (const std::invalid_argument& error) {
        fail("The chat template fails on a sample call of a tool. {}", error.what());
    }
    if (words.find(sample_name) == std::string::npos)
        fail("The chat template has no place for tools. Give one that has with --chat-template.");
    if (auto syntax = syntax_by_difference(call, words)) return std::move(*syntax);
    fail(
        "The chat template does not write a call of a tool as its name and then its arguments in "
        "JSON, with fixed text around them. Give one that does with --chat-template.");
}

}  // namespace coild::model
