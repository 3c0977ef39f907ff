#include "daemon/protocols/responses/request.h"

#include <fmt/format.h>

#include <map>

#include "daemon/protocols/http/body.h"
#include "daemon/protocols/http/generation_fields.h"
#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::responses {
namespace {

using http::items_of;
using http::joined_text;
using http::text_of;
using http::unsupported;

constexpr const char* input_expects =
    "a string, or a list of messages with text, reasoning, function calls and their outputs";

Json chat_tools(const Json& tools) {
    Json::array_t list;
    for (const Json& tool : items_of(tools)) {
        if (member_of(tool, "type") != "function")
            reject_as("the type " + describe(member_of(tool, "type")));
        list.push_back(http::chat_tool(tool, "parameters"));
    }
    return list;
}

Json chat_tool_choice(const Json& choice) {
    if (!choice.is_object()) return choice;
    if (member_of(choice, "type") != "allowed_tools")
        return chat_tools(Json::array({choice})).front();
    Json allowed = choice;
    allowed["tools"] = chat_tools(member_of(choice, "tools"));
    return allowed;
}

Field include_field() {
    return handled("include", "a list without message.output_text.logprobs",
                   "More to report, of which coild has nothing", [](const Json& value) {
                       for (const Json& item : items_of(value))
                           if (item == "message.output_text.logprobs") reject(item);
                   });
}

/// The same field, which also keeps its value for the response. It is `usual` if not given.
Field echoing(Field field, Json& echoed, Json usual = nullptr) {
    echoed[field.name] = std::move(usual);
    field.assign = [assign = std::move(field.assign), name = field.name,
                    &echoed](const Json& value) {
        assign(value);
        echoed[name] = value;
    };
    return field;
}

/// Items that the model wrote in one turn become one message.
class MessageList {
public:
    void add(const Json& item) {
        const Json& type = member_of(item, "type");
        if (type == "reasoning") {
            const Json& content = member_of(item, "content");
            assistant_message(true)["reasoning_content"] =
                joined_text(content.empty() ? member_of(item, "summary") : content);
        } else if (type == "function_call") {
            assistant_message(false)["tool_calls"].push_back(
                http::chat_call(item, "call_id", "arguments"));
        } else if (type == "function_call_output") {
            messages.push_back({{"role", "tool"},
                                {"tool_call_id", member_of(item, "call_id")},
                                {"content", joined_text(member_of(item, "output"))}});
        } else if (type == "message" || type.is_null()) {
            add_text(text_of(item, "role"), joined_text(member_of(item, "content")));
        } else {
            reject_as("an item of the type " + describe(type));
        }
    }

    void add_text(const std::string& role, const std::string& text) {
        const bool is_system = role == "system" || role == "developer";
        if (is_system && messages.size() == 1 && messages.back()["role"] == "system") {
            messages.back()["content"].get_ref<std::string&>() +=
                "\n\n" + text;  // Most templates take only one.
        } else if (role == "assistant") {
            assistant_message(true)["content"] = text;
        } else {
            messages.push_back({{"role", is_system ? "system" : role}, {"content", text}});
        }
    }

    Json::array_t messages;

private:
    Json& assistant_message(bool needs_empty_content) {
        const bool goes_on = !messages.empty() && messages.back()["role"] == "assistant" &&
                             (!needs_empty_content ||
                              messages.back()["content"].get_ref<const std::string&>().empty());
        if (!goes_on) messages.push_back({{"role", "assistant"}, {"content", ""}});
        return messages.back();
    }
};

/// Finds the items that one request refers to.
class StoredItems {
public:
    explicit StoredItems(ResponseStore& store) : store_(store) {}

    Json find(const std::string& id) {
        const std::size_t first = id.find('_'), last = id.rfind('_');
        if (first != last && !texts_.contains(id)) read("resp" + id.substr(first, last - first));
        const auto found = texts_.find(id);
        if (found == texts_.end())
            throw RequestError(errors::not_found, fmt::format("There is no item {}.", quote(id)),
                               "input");
        bytes_ += found->second.size();
        if (bytes_ > max_bytes)
            reject_as(fmt::format("references to more than {} bytes", max_bytes));
        return Json::parse(found->second);
    }

private:
    static constexpr std::size_t max_bytes = std::size_t{16} << 20;

    void read(const std::string& response_id) {
        const Json response = Json::parse(store_.find(response_id, "input")->response);
        for (const Json& item : response.at("output"))
            texts_[item.at("id").get<std::string>()] = to_line(item);
    }

    ResponseStore& store_;
    std::map<std::string, std::string> texts_;
    std::size_t bytes_ = 0;
};

}  // namespace

Fields fields_of(Body& body) {
    using namespace types;
    GenerateRequest& request = body.request;
    const Fields options = fields_of(request);
    const auto echo = [&](Field field, Json usual = nullptr) {
        return echoing(std::move(field), body.echoed, std::move(usual));
    };
    const auto read_input = [&body](const Json& value) {
        body.input = value.is_string() ? Json::array({{{"role", "user"}, {"content", value}}})
                                       : Json(items_of(value));
    };
    return omit(http::generation_fields(request, options), {"temperature", "top_p"}) +
           http::conversation_fields(request, options) +
           Fields{
               model_field(request),
               required(handled("input", input_expects, "The conversation, or what is new of it",
                                read_input)),
               pick(options, "stream"),
               echo(field("instructions", body.instructions, text(),
                          "The system message, for this response alone")),
               echo(field("previous_response_id", body.previous_response_id, text(256),
                          "The response that this one follows")),
               echo(field("store", body.store, boolean(), "Keep the response; true by default"),
                    true),
               echo(http::max_tokens_field("max_output_tokens", request,
                                           "The most tokens to generate")),
               echo(pick(options, "temperature")),
               echo(pick(options, "top_p")),
               echo(http::translated("tools", pick(options, "tools"),
                                     R"(a list of {"type": "function", "name": ...})", chat_tools),
                    Json::array()),
               echo(http::translated("tool_choice", pick(options, "tool_choice"),
                                     R"("none", "auto", "required", a function or allowed_tools)",
                                     chat_tool_choice),
                    "auto"),
               echo(pick(options, "parallel_tool_calls"), true),
               echo(nested("reasoning", {renamed(pick(options, "reasoning_effort"), "effort")},
                           "How much the model is asked to think")),
               echo(nested("text",
                           {renamed(pick(options, "response_format"), "format"),
                            unsupported("verbosity", R"(["medium"])")},
                           "The format of the answer"),
                    {{"format", {{"type", "text"}}}}),
               echo(nested("metadata", {}, "Anything, to be repeated in the response"),
                    Json::object()),
               echo(unsupported("truncation", R"(["disabled"])"), "disabled"),
               include_field(),
               unsupported("top_logprobs", "[0]"),
               unsupported("n", "[1]"),
               unsupported("background", "[false]"),
               unsupported("conversation"),
               unsupported("prompt"),
               unsupported("context_management", "[[]]"),
               unsupported("moderation")};
}

void resolve_input(Body& body, ResponseStore& store) {
    Json items =
        body.previous_response_id
            ? Json::parse(store.find(*body.previous_response_id, "previous_response_id")->history)
            : Json::array();
    const auto translate = [&](const Json& input) {
        StoredItems stored(store);
        for (const Json& item : input)
            items.push_back(member_of(item, "type") == "item_reference"
                                ? stored.find(text_of(item, "id"))
                                : item);
        MessageList list;
        if (body.instructions) list.add_text("system", *body.instructions);
        for (const Json& item : items) list.add(item);
        return list.messages;
    };
    read_request({http::translated("input", pick(fields_of(body.request), "messages"),
                                   input_expects, translate)},
                 {{"input", std::move(body.input)}});
    body.input = std::move(items);
}

std::string item_id(std::string_view prefix, std::string_view response_id, std::size_t index) {
    return fmt::format("{}{}_{}", prefix, response_id.substr(response_id.find('_')), index);
}

}  // namespace coild::daemon::responses
