#include "daemon/service/reply_plan.h"

#include <fmt/format.h>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"
#include "model/chat/infill.h"
#include "model/chat/reply_constraint.h"

namespace coild::daemon {
namespace {

using CallMode = model::CallRules::Mode;
using ReplyStart = model::ReplyRules::Start;

void require_messages(const model::Conversation& conversation, const char* field) {
    if (!conversation.messages.empty()) return;
    throw RequestError(
        errors::invalid_request,
        fmt::format(R"("{}" needs "messages", because it works through the chat template.)", field),
        field);
}

std::vector<Token> infill_ends(const GenerateRequest& request, const model::Tokenizer& tokenizer) {
    const auto refuse = [](const std::string& message) {
        return RequestError(errors::invalid_request, message, "suffix");
    };
    if (!request.conversation.messages.empty()) throw refuse(not_both("suffix", "messages"));
    const auto infill = model::find_infill(tokenizer);
    if (!infill)
        throw refuse(
            R"("suffix" needs a model with tokens for filling in the middle, and this one has none.)");
    return infill->ends;
}

model::CallRules call_rules(const GenerateRequest& request, const model::CallSyntax& syntax) {
    const ToolOptions& options = request.tools;
    if (!options.may_call()) return {};
    model::CallRules rules{options.callable(), CallMode::loose, options.parallel, syntax,
                           syntax.openings()};
    if (rules.tools.empty()) return {};
    if (options.choice.kind == ToolChoice::Kind::required)
        rules.mode = CallMode::required;
    else if (request.constraint || options.choice.names ||
             std::ranges::any_of(rules.tools, &model::Tool::strict))
        rules.mode = CallMode::enforced;
    return rules;
}

}  // namespace

void offer_tools(model::Conversation& conversation, const ToolOptions& tools) {
    if (!tools.may_call()) return;
    tools.callable();  // It checks the choice.
    require_messages(conversation, "tools");
    conversation.tools = tools.list.json;
}

void prepare(GenerateRequest& request, const model::Tokenizer& tokenizer) {
    model::Conversation& conversation = request.conversation;
    offer_tools(conversation, request.tools);
    if (conversation.continues) require_messages(conversation, "continue_final_message");
    if (!conversation.reasoning_effort.empty()) require_messages(conversation, "reasoning_effort");
    if (!conversation.documents.empty()) require_messages(conversation, "documents");
    if (request.thinking_token_budget) require_messages(conversation, "thinking_token_budget");

    // A constrained output must not stop before it is complete. The device can ban a single stop
    // token until then, but not a stop string or a sequence, so those are dropped.
    const bool must_call = request.tools.choice.kind == ToolChoice::Kind::required;
    if (must_call) request.constraint.reset();
    if (must_call || request.constraint) {
        request.stop.clear();
        std::erase_if(request.stop_tokens, [](const auto& tokens) { return tokens.size() > 1; });
    }

    std::vector<Token> ends;
    if (!request.suffix.empty()) ends = infill_ends(request, tokenizer);
    for (const std::string_view text : model::call_end_tokens) {
        if (const auto token = request.tools.may_call() ? tokenizer.find_added(text) : std::nullopt)
            ends.push_back(*token);
    }
    for (const Token token : ends)
        if (!request.ignore_eos) request.stop_tokens.push_back({token});
}

ReplyPlan plan_reply(const GenerateRequest& request, std::span<const Token> prompt,
                     const Chat& chat, const model::Tokenizer& tokenizer) {
    if (request.conversation.messages.empty()) return {.constraint = request.constraint};
    const model::ChatFormat& format = chat.format();
    const auto rules =
        std::make_shared<model::ReplyRules>(format.reply_rules(request.conversation, prompt));
    rules->calls = call_rules(request, format.call_syntax());
    const auto& content = request.constraint;
    rules->has_constrained_content = content.has_value();

    // If the constraint also allowed a thought, a model that never thinks might begin one.
    const bool is_known_to_think = format.thought_syntax() || rules->start != ReplyStart::open;
    if ((content || rules->calls.mode == CallMode::required) && !is_known_to_think)
        rules->start = ReplyStart::answer;
    // The client's own regex or grammar has a place for the thought.
    if (content && content->definition.alternatives.front().front().has_markers)
        rules->start = ReplyStart::answer;

    ReplyPlan plan{.rules = rules};
    if (rules->start != ReplyStart::answer) {
        const bool is_off = is_known_to_think && request.conversation.reasoning_effort == "none";
        plan.thought_budget = is_off ? 0 : request.thinking_token_budget;
    }
    if (!content && !plan.thought_budget && rules->calls.mode == CallMode::loose) return plan;
    rules->thoughts.resize(std::min<std::size_t>(rules->thoughts.size(), 1));
    plan.constraint = {
        content ? content->field : "tools",
        model::reply_constraint(*rules, content ? std::optional(content->definition) : std::nullopt,
                                plan.thought_budget.has_value(), tokenizer)};
    return plan;
}

}  // namespace coild::daemon
