#include "daemon/protocols/http/body.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "daemon/schema/request_json.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::http {

void read_body(const Exchange& exchange, const Fields& fields) {
    const Service& service = exchange.service;
    const std::string text = std::move(exchange.request.body);
    const auto read = [&, max_depth = service.limits().max_json_depth] {
        read_request(fields, parse_request(text, max_depth), UnknownFields::ignore);
    };
    service.jobs().run(text.size(), read, exchange.yield, &exchange.handle);
}

Field unsupported(std::string_view name, std::string_view neutral) {
    Field result{name, "Not implemented", "left out, as coild does not implement it"};
    result.assign = [neutral](const Json& value) {
        const Json values = Json::parse(neutral);
        if (std::find(values.begin(), values.end(), value) == values.end()) reject(value);
    };
    result.schema =
        neutral == "[]" ? R"({"type":"null"})" : fmt::format(R"({{"enum":{}}})", neutral);
    return result;
}

Field translated(std::string_view name, Field target, std::string expects,
                 std::function<Json(const Json&)> translate) {
    return handled(
        name, std::move(expects), target.help,
        [assign = std::move(target.assign), translate = std::move(translate)](const Json& value) {
            if (const Json result = translate(value); !result.is_null()) assign(result);
        });
}

std::string text_of(const Json& object, std::string_view member) {
    const Json& value = member_of(object, member);
    if (!value.is_string()) reject_as(fmt::format("{} as a \"{}\"", describe(value), member));
    return value;
}

const Json::array_t& items_of(const Json& value) {
    if (!value.is_array()) reject(value);
    return value.get_ref<const Json::array_t&>();
}

std::string joined_text(const Json& parts) {
    if (parts.is_string()) return parts;
    std::string text;
    if (parts.is_null()) return text;
    for (const Json& part : items_of(parts)) {
        if (!member_of(part, "text").is_string())
            reject_as("a part of the type " + describe(member_of(part, "type")));
        text += (&part == &parts.front() ? "" : "\n") + text_of(part, "text");
    }
    return text;
}

Json chat_tool(const Json& tool, std::string_view schema_member) {
    Json function = reserved_object(4);
    for (const std::string_view name :
         std::initializer_list<std::string_view>{"name", "description", schema_member, "strict"}) {
        const Json& value = member_of(tool, name);
        if (!value.is_null()) function[name == schema_member ? "parameters" : name] = value;
    }
    return {{"type", "function"}, {"function", std::move(function)}};
}

Json chat_call(const Json& call, std::string_view id_member, std::string_view arguments_member) {
    const Json function{{"name", text_of(call, "name")},
                        {"arguments", member_of(call, arguments_member)}};
    return {{"id", member_of(call, id_member)}, {"type", "function"}, {"function", function}};
}

}  // namespace coild::daemon::http
