#include "daemon/service/chat.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/error.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/io/file.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_messages = 16384;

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

Type<std::string> json_text(Json::value_t type) {
    return {type == Json::value_t::object ? "an object" : "a list", Notation::json,
            [type](const Json& value) {
                if (value.type() != type) reject(value);
                return value.dump();
            },
            fmt::format(R"({{"type":"{}"}})", Json(type).type_name())};
}

}  // namespace

Fields fields_of(model::Conversation& conversation) {
    return {field("messages", conversation.messages, message_list(), "A conversation to reply to"),
            field("chat_template_kwargs", conversation.variables, json_text(Json::value_t::object),
                  "Variables for the chat template, such as enable_thinking"),
            field("add_generation_prompt", conversation.add_generation_prompt, types::boolean(),
                  "End the prompt with the start of the assistant's turn"),
            field("continue_final_message", conversation.continues, types::boolean(),
                  "Go on with the last message, instead of answering it"),
            field("documents", conversation.documents, json_text(Json::value_t::array),
                  "Documents for a chat template that takes them"),
            field("reasoning_effort", conversation.reasoning_effort,
                  types::one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"}),
                  "How much the model is asked to think")};
}

Chat::Chat(const model::Model& model, const std::filesystem::path& file) {
    if (!file.empty()) {
        format_.emplace(
            model::ChatTemplate(model, model::read_text_file(file, model::max_template_bytes),
                                file.string()),
            model);
        return;
    }
    try {
        format_.emplace(model::ChatTemplate(model), model);
    } catch (const std::runtime_error& error) {
        problem_ = error.what();
    }
}

const model::ChatFormat& Chat::format() const {
    if (!format_) throw RequestError(errors::invalid_request, problem_, "messages");
    return *format_;
}

std::vector<model::Token> Chat::encode(const model::Conversation& conversation) const {
    try {
        return format().encode(conversation);
    } catch (const std::invalid_argument& error) {
        throw RequestError(errors::invalid_request, error.what(), "messages");
    }
}

std::optional<std::vector<model::Token>> Chat::encode_if_quick(
    const model::Conversation& conversation) const {
    try {
        return format_ ? format_->encode_if_quick(conversation) : std::nullopt;
    } catch (const std::invalid_argument&) {
        return std::nullopt;
    }
}

std::size_t bytes_of(const model::Conversation& conversation) {
    constexpr std::size_t bytes_per_turn =
        256;  // An allowance for the template's own text and work.
    std::size_t bytes =
        conversation.variables.size() + conversation.tools.size() + conversation.documents.size();
    for (const model::Message& message : conversation.messages)
        bytes +=
            bytes_per_turn + message.role.size() + message.content.size() + message.extra.size();
    return bytes;
}

}  // namespace coild::daemon
