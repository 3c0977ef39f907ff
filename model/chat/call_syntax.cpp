#include "model/chat/call_syntax.h"

#include <optional>
#include <string_view>

#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

constexpr std::string_view sample_reply = "sample_reply";

/// Returns the text before `marker`, and advances `text` to just after the marker.
std::optional<std::string> take_until(std::string_view& text, std::string_view marker) {
    const std::size_t at = text.find(marker);
    if (at == std::string_view::npos) return std::nullopt;
    std::string before(text.substr(0, at));
    text.remove_prefix(at + marker.size());
    return before;
}

/// `call` and `words` are one conversation, rendered with a tool call and with a plain reply as its
/// last message. The part in which they differ is the call.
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
