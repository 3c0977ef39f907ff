#include "model/chat/chat_format.h"

#include "model/chat/history.h"
#include "model/io/text.h"
#include "model/loader/model.h"

namespace coild::model {
namespace {

std::optional<ThoughtSyntax> find_thought_syntax(std::string_view source,
                                                 const Tokenizer& tokenizer) {
    for (const ThoughtSyntax& syntax : thought_syntaxes)
        if (source.find(syntax.open) != std::string_view::npos) return syntax;
    const bool has_tags = source.find(think_tags.close) != std::string_view::npos ||
                          tokenizer.find_added(think_tags.close);
    return has_tags ? std::optional(think_tags) : std::nullopt;
}

}  // namespace

ChatFormat::ChatFormat(ChatTemplate chat, const Model& model)
    : template_(std::move(chat)),
      tokenizer_(model.tokenizer),
      tools_(find_tool_support(template_, model)),
      thought_(find_thought_syntax(template_.source(), tokenizer_)) {}

// gpt-oss was trained on the efforts low, medium and high, and its template copies any word into
// the prompt.
Conversation ChatFormat::with_known_effort(Conversation conversation) const {
    std::string& effort = conversation.reasoning_effort;
    if (thought_ != analysis_channel) return conversation;
    if (effort == "none" || effort == "minimal") effort = "low";
    if (effort == "xhigh" || effort == "max") effort = "high";
    return conversation;
}

std::vector<Token> ChatFormat::encode(const Conversation& conversation) const {
    try {
        return template_.encode(adapted(with_known_effort(conversation), tools_));
    } catch (const std::invalid_argument&) {
        if (!involves_tools(conversation)) throw;
        return template_.encode(flattened(with_known_effort(conversation), tools_));
    }
}

std::optional<std::vector<Token>> ChatFormat::encode_if_quick(
    const Conversation& conversation) const {
    return template_.encode_if_quick(adapted(with_known_effort(conversation), tools_));
}

ReplyRules ChatFormat::reply_rules(const Conversation& conversation,
                                   std::span<const Token> prompt) const {
    constexpr std::size_t tail_tokens = 64;
    const std::string tail = tokenizer_.decode(prompt.last(std::min(prompt.size(), tail_tokens)));
    const std::string_view last = conversation.messages.back().content;
    for (const ThoughtSyntax& syntax : thought_syntaxes) {
        if (trimmed(tail).ends_with(syntax.open)) return {ReplyRules::Start::thought, {syntax}};
        if (conversation.continues && trimmed(last).starts_with(syntax.open) &&
            last.find(syntax.close) == std::string_view::npos)
            return {ReplyRules::Start::thinking, {syntax}};
    }
    const bool has_thought =
        thought_ && thought_ != analysis_channel && trimmed(tail).ends_with(thought_->close);
    if (has_thought || conversation.continues) return {ReplyRules::Start::answer};
    if (thought_) {
        return {.start = ReplyRules::Start::open,
                .thoughts = {*thought_},
                .has_answer_tags = template_.source().find(answer_open) != std::string::npos};
    }
    ReplyRules rules{ReplyRules::Start::open, {thought_syntaxes.begin(), thought_syntaxes.end()}};
    std::stable_partition(rules.thoughts.begin(), rules.thoughts.end(),
                          [](const ThoughtSyntax& syntax) { return syntax == think_tags; });
    return rules;
}

}  // namespace coild::model
