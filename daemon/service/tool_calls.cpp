#include "daemon/service/tool_calls.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"
#include "daemon/service/random.h"

namespace coild::daemon {
namespace {

void check_tool_choice(const ToolOptions& options) {
    const std::vector<std::string>& names = options.list.names;
    const std::optional<std::string>& name = options.choice.name;
    if (name ? std::ranges::count(names, *name) > 0 : !names.empty()) return;
    throw RequestError(errors::invalid_request,
                       fmt::format(R"("tool_choice" asks for {}, but "tools" does not have one.)",
                                   name ? "a tool named " + quote(*name) : "a tool"),
                       "tool_choice");
}

void allow_calls(model::Constraint& constraint, const ToolOptions& options,
                 const model::CallSyntax& syntax) {
    using enum model::ConstraintPart::Kind;
    for (std::size_t i = 0; i < options.list.names.size(); ++i) {
        const std::string& name = options.list.names[i];
        if (name != options.choice.name.value_or(name)) continue;
        constraint.alternatives.push_back(
            {{literal, syntax.before_name + name + syntax.before_arguments},
             {schema, options.list.schemas[i]},
             {literal, syntax.after_arguments}});
    }
}

}  // namespace

std::optional<ToolCallRules> offer_tools(GenerateRequest& request, const Chat& chat) {
    using enum model::CallReader::Expect;
    const ToolOptions& tools = request.tools;
    if (!tools.may_call()) return std::nullopt;
    check_tool_choice(tools);
    if (request.conversation.messages.empty()) {
        throw RequestError(errors::invalid_request,
                           R"("tools" needs "messages", because the chat template shows the tools )"
                           "to the model.",
                           "tools");
    }
    const model::CallSyntax& syntax = chat.call_syntax();
    const bool must_call = tools.choice.kind == ToolChoice::Kind::required;
    request.conversation.tools = tools.list.json;
    if (must_call) request.constraint = {"tools"};
    if (request.constraint) allow_calls(request.constraint->definition, tools, syntax);
    const auto optional_calls = tools.parallel ? any_calls : first_call;
    return ToolCallRules{{syntax, tools.list.names}, must_call ? sure_call : optional_calls};
}

void extract_tool_calls(model::CallReader& reader, Piece& piece) {
    auto delta = reader.read(piece.text, piece.finish != FinishReason::none);
    piece.text = std::move(delta.content);
    for (auto& call : delta.calls) {
        std::string id = call.name.empty() ? "" : random_id("call");
        piece.tool_calls.push_back(
            {call.index, std::move(id), std::move(call.name), std::move(call.arguments)});
    }
    piece.has_called_tools = reader.has_calls();
    if (piece.has_called_tools && piece.finish == FinishReason::stop)
        piece.finish = FinishReason::tool_calls;
}

}  // namespace coild::daemon
