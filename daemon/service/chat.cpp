#include "daemon/service/chat.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/error.h"
#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/io/file.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_messages = 16384;
constexpr std::uint32_t max_message_depth =
    60;  // This is within the depth that a template accepts.
constexpr std::uint32_t max_arguments_depth = 48;

std::string read_content(const Json& content, std::size_t index) {
    if (content.is_null()) return "";
    if (content.is_string()) return content.get<std::string>();
    if (!content.is_array())
        reject_as(fmt::format("{} as the content of message {}", describe(content), index));
    std::string text;
    for (const Json& part : content) {
        const Json& type = member_of(part, "type");
        const Json& words = member_of(part, "text");
        if (type != "text" || !words.is_string())
            reject_as(fmt::format("a part of the type {} without text in message {}",
                                  describe(type), index));
        if (&part != &content.front()) text += '\n';  // As vLLM and llama.cpp join them.
        text += words.get_ref<const std::string&>();
    }
    return text;
}

/// Replaces the `arguments` string of each tool call with the object that it spells.
void parse_arguments(model::Message& message) {
    if (message.extra.empty()) return;
    Json extra;
    try {
        extra = parse_request(message.extra, max_message_depth);
        if (!member_of(extra, "tool_calls").is_array()) return;
    } catch (const RequestError&) {
        return;
    }
    for (Json& call : extra["tool_calls"]) {
        const Json& text = member_of(member_of(call, "function"), "arguments");
        if (!text.is_string()) continue;
        try {
            const auto& source = text.get_ref<const std::string&>();
            Json object = parse_request(source.empty() ? "{}" : source, max_arguments_depth);
            call["function"]["arguments"] = std::move(object);
        } catch (const RequestError&) {
            continue;  // The template gets invalid arguments as the string that they are.
        }
    }
    message.extra = extra.dump();
}

model::Conversation with_arguments_as(model::ArgumentForm form, model::Conversation conversation) {
    if (form == model::ArgumentForm::object)
        std::ranges::for_each(conversation.messages, parse_arguments);
    return conversation;
}

model::Message read_message(const Json& item, std::size_t index) {
    const Json& role = member_of(item, "role");
    if (!role.is_string()) reject_as(fmt::format("no role in message {}", index));
    // The names are known to differ, so the members are appended without a search.
    Json extra = reserved_object(item.size());
    for (const auto& [name, value] : item.get_ref<const Json::object_t&>()) {
        if (name == "role" || name == "content" || value.is_null()) continue;
        if (name != "tool_calls" || !value.empty())
            extra.get_ref<Json::object_t&>().emplace_back(name, value);
    }
    return {role.get<std::string>(), read_content(member_of(item, "content"), index),
            extra.empty() ? "" : extra.dump()};
}

Type<std::vector<model::Message>> message_list() {
    return {fmt::format("a list of 1 to {} objects, each with a \"role\" and with a string or text "
                        "parts as its \"content\"",
                        max_messages),
            Notation::json,
            [](const Json& value) {
                if (!value.is_array() || value.empty() || value.size() > max_messages)
                    reject(value);
                std::vector<model::Message> messages;
                for (const Json& item : value)
                    messages.push_back(read_message(item, messages.size()));
                return messages;
            },
            R"({"type":"array","minItems":1,"items":{"type":"object","required":["role"],)"
            R"("properties":{"role":{"type":"string"},"content":{"type":["string","array","null"],)"
            R"("items":{"type":"object","required":["type","text"],)"
            R"("properties":{"type":{"const":"text"},"text":{"type":"string"}}}}}}})"};
}

Type<std::string> object_text() {
    return {"an object", Notation::json,
            [](const Json& value) {
                if (!value.is_object()) reject(value);
                return value.dump();
            },
            R"({"type":"object"})"};
}

}  // namespace

Fields fields_of(model::Conversation& conversation) {
    return {field("messages", conversation.messages, message_list(), "A conversation to reply to"),
            field("chat_template_kwargs", conversation.variables, object_text(),
                  "Variables for the chat template, such as enable_thinking"),
            field("add_generation_prompt", conversation.add_generation_prompt, types::boolean(),
                  "End the prompt with the start of the assistant's turn")};
}

Chat::Chat(const model::Model& model, const std::filesystem::path& file) {
    if (!file.empty())
        template_.emplace(model, model::read_text_file(file, model::max_template_bytes),
                          file.string());
    try {
        if (!template_) template_.emplace(model);
        argument_form_ = model::find_argument_form(template_.value());
        call_syntax_ = model::find_call_syntax(template_.value());
    } catch (const std::runtime_error& error) {
        problem_ = error.what();
    }
}

const model::CallSyntax& Chat::call_syntax() const {
    if (!call_syntax_) throw RequestError(errors::invalid_request, problem_, "tools");
    return *call_syntax_;
}

std::vector<model::Token> Chat::encode(const model::Conversation& conversation) const {
    if (!template_) throw RequestError(errors::invalid_request, problem_, "messages");
    try {
        return template_->encode(with_arguments_as(argument_form_, conversation));
    } catch (const std::invalid_argument& error) {
        throw RequestError(errors::invalid_request, error.what(), "messages");
    }
}

std::optional<std::vector<model::Token>> Chat::encode_if_quick(
    const model::Conversation& conversation) const {
    if (!template_) return std::nullopt;
    try {
        return template_->encode_if_quick(with_arguments_as(argument_form_, conversation));
    } catch (const std::invalid_argument&) {
        return std::nullopt;
    }
}

std::size_t bytes_of(const model::Conversation& conversation) {
    constexpr std::size_t bytes_per_turn =
        256;  // An allowance for the template's own text and work.
    std::size_t bytes = conversation.variables.size() + conversation.tools.size();
    for (const model::Message& message : conversation.messages)
        bytes +=
            bytes_per_turn + message.role.size() + message.content.size() + message.extra.size();
    return bytes;
}

}  // namespace coild::daemon
