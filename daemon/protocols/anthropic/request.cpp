#include "daemon/protocols/anthropic/request.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/http/body.h"
#include "daemon/protocols/http/generation_fields.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::anthropic {
namespace {

using http::items_of;
using http::joined_text;
using http::text_of;
using http::unsupported;

/// Each result becomes a message of its own, before the rest.
void add_turn(const Json& turn, Json::array_t& messages) {
    Json message{{"role", text_of(turn, "role")}, {"content", ""}};
    const Json& content = member_of(turn, "content");
    const std::size_t old_size = messages.size();
    Json::array_t texts;
    for (const Json& block : content.is_string() ? Json::array_t() : items_of(content)) {
        const Json& type = member_of(block, "type");
        if (type == "text") {
            texts.push_back(block);
        } else if (type == "thinking") {
            message["reasoning_content"] =
                message.value("reasoning_content", "") + text_of(block, "thinking");
        } else if (type == "tool_use") {
            message["tool_calls"].push_back(http::chat_call(block, "id", "input"));
        } else if (type == "tool_result") {
            const std::string label = member_of(block, "is_error") == true ? "Error: " : "";
            messages.push_back({{"role", "tool"},
                                {"tool_call_id", member_of(block, "tool_use_id")},
                                {"content", label + joined_text(member_of(block, "content"))}});
        } else if (type != "redacted_thinking") {
            reject_as("a block of the type " + describe(type));
        }
    }
    message["content"] = joined_text(content.is_string() ? content : Json(texts));
    if (messages.size() == old_size || !texts.empty()) messages.push_back(std::move(message));
}

Field messages_field(Body& body, const Fields& options) {
    const auto translate = [&body](const Json& turns) {
        Json::array_t messages;
        if (!body.system.empty())
            messages.push_back({{"role", "system"}, {"content", body.system}});
        if (items_of(turns).empty()) reject(turns);
        for (const Json& turn : turns) add_turn(turn, messages);
        if (messages.back()["role"] == "assistant" && !messages.back().contains("tool_calls"))
            body.request.conversation.continues = true;
        return messages;
    };
    return http::translated(
        "messages", pick(options, "messages"),
        "a list of messages with text, thinking, tool_use and tool_result blocks", translate);
}

Json chat_tools(const Json& tools) {
    Json::array_t list;
    for (const Json& tool : items_of(tools)) {
        const Json& type = member_of(tool, "type");
        if (!type.is_null() && type != "custom") reject_as("the type " + describe(type));
        list.push_back(http::chat_tool(tool, "input_schema"));
    }
    return list;
}

Field tool_choice_field(ToolOptions& tools, const Fields& options) {
    const auto translate = [&tools](const Json& choice) -> Json {
        tools.parallel = member_of(choice, "disable_parallel_tool_use") != true;
        const std::string type = text_of(choice, "type");
        if (type == "tool") return http::chat_tool(choice, "input_schema");
        return type == "any" ? "required" : type;
    };
    return http::translated("tool_choice", pick(options, "tool_choice"),
                            "an object with the type auto, any, tool or none", translate);
}

}  // namespace

Fields count_fields(Body& body) {
    GenerateRequest& request = body.request;
    const Fields options = fields_of(request), shared = http::generation_fields(request, options);
    const Field format = pick(options, "response_format");
    return shared + http::conversation_fields(request, options) +
           Fields{model_field(request),
                  handled("system", "a string, or a list of text blocks", "The system message",
                          [&body](const Json& value) { body.system = joined_text(value); }),
                  required(messages_field(body, options)),
                  pick(options, "stream"),
                  renamed(pick(shared, "stop"), "stop_sequences"),
                  http::translated("tools", pick(options, "tools"),
                                   R"(a list of {"name": ..., "input_schema": ...})", chat_tools),
                  tool_choice_field(request.tools, options),
                  renamed(format, "output_format"),
                  nested("output_config",
                         {renamed(format, "format"),
                          renamed(pick(options, "reasoning_effort"), "effort")},
                         "The format of the answer, and the effort"),
                  http::thinking_field(request, options),
                  unsupported("n", "[1]"),
                  unsupported("container"),
                  unsupported("mcp_servers", "[[]]")};
}

Fields message_fields(Body& body) {
    Fields fields = count_fields(body);
    std::ranges::find(fields, "max_tokens", &Field::name)->required = true;
    return fields;
}

}  // namespace coild::daemon::anthropic
