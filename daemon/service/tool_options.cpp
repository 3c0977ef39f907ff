#include "daemon/service/tool_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/error.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_tools = 512;
constexpr std::size_t max_tool_name_bytes = 128;

/// Templates write a name into JSON without escaping it, so only safe characters are allowed.
bool is_tool_name(std::string_view name) {
    constexpr std::string_view letters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";
    return !name.empty() && name.size() <= max_tool_name_bytes &&
           name.find_first_not_of(letters) == std::string_view::npos;
}

/// Reads the name from an item of `tools`, or from a `tool_choice`.
std::string read_tool_name(const Json& tool) {
    if (!tool.is_object()) reject(tool);
    const Json& type = member_of(tool, "type");
    if (type != "function") reject_as("the type " + describe(type));
    const Json& name = member_of(member_of(tool, "function"), "name");
    if (!name.is_string() || !is_tool_name(name.get_ref<const std::string&>()))
        reject_as("the name " + describe(name));
    return name.get<std::string>();
}

/// Arguments are an object, whether or not their schema says so.
std::string read_arguments_schema(const Json& parameters, const std::string& name) {
    if (parameters.is_null()) return R"({"type":"object","additionalProperties":false})";
    const Json& type = member_of(parameters, "type");
    if (!parameters.is_object() || (!type.is_null() && type != "object"))
        reject_as(fmt::format("{} with parameters that describe no object", quote(name)));
    Json schema = parameters;
    schema["type"] = "object";
    return schema.dump();
}

ToolList read_tools(const Json& value) {
    if (!value.is_array() || value.size() > max_tools) reject(value);
    ToolList list{value.dump()};
    for (const Json& tool : value) {
        std::string name = read_tool_name(tool);
        if (std::ranges::count(list.tools, name, &model::Tool::name) > 0)
            reject_as(quote(name) + " twice");
        const Json& function = member_of(tool, "function");
        std::string schema = read_arguments_schema(member_of(function, "parameters"), name);
        list.tools.push_back(
            {std::move(name), std::move(schema), member_of(function, "strict") == true});
    }
    return list;
}

ToolChoice read_tool_choice(const Json& value) {
    using enum ToolChoice::Kind;
    if (value == "none") return {none};
    if (value == "auto") return {automatic};
    if (value == "required") return {required};
    if (member_of(value, "type") != "allowed_tools")
        return {required, std::vector{read_tool_name(value)}};
    const Json& allowed = value.contains("allowed_tools") ? value.at("allowed_tools") : value;
    const Json& mode = member_of(allowed, "mode");
    const Json& tools = member_of(allowed, "tools");
    if (mode != "auto" && mode != "required") reject_as("the mode " + describe(mode));
    if (!tools.is_array() || tools.size() > max_tools) reject_as(describe(tools) + " as the tools");
    std::vector<std::string> names;
    for (const Json& tool : tools) names.push_back(read_tool_name(tool));
    return {mode == "auto" ? automatic : required, std::move(names)};
}

}  // namespace

bool ToolOptions::may_call() const {
    return choice.kind == ToolChoice::Kind::required ||
           (choice.kind == ToolChoice::Kind::automatic && !list.tools.empty());
}

std::vector<model::Tool> ToolOptions::callable() const {
    const auto refuse = [](const std::string& what) {
        throw RequestError(
            errors::invalid_request,
            fmt::format(R"("tool_choice" asks for {}, but "tools" does not have one.)", what),
            "tool_choice");
    };
    std::vector<model::Tool> tools = list.tools;
    if (choice.names) {
        for (const std::string& name : *choice.names)
            if (std::ranges::count(tools, name, &model::Tool::name) == 0)
                refuse("a tool named " + quote(name));
        std::erase_if(tools, [&](const model::Tool& tool) {
            return std::ranges::count(*choice.names, tool.name) == 0;
        });
    }
    if (tools.empty() && choice.kind == ToolChoice::Kind::required) refuse("a tool");
    return tools;
}

Fields fields_of(ToolOptions& options) {
    const std::string tool_schema =
        R"({"type":"object","required":["type","function"],"properties":{)"
        R"("type":{"const":"function"},"function":{"type":"object","required":["name"],)"
        R"("properties":{"name":{"type":"string"},"parameters":{"type":["object","null"]}}}}})";
    const Type<ToolList> tools{
        fmt::format(R"(a list of up to {} of {{"type": "function", "function": {{"name": ...}}}}, )"
                    "each name having 1 to {} letters, digits and _-.:/",
                    max_tools, max_tool_name_bytes),
        Notation::json, read_tools,
        fmt::format(R"({{"type":"array","maxItems":{},"items":{}}})", max_tools, tool_schema)};
    const Type<ToolChoice> choice{
        R"("none", "auto", "required", {"type": "function", "function": {"name": ...}} or )"
        R"({"type": "allowed_tools", "allowed_tools": {"mode": ..., "tools": [...]}})",
        Notation::json, read_tool_choice,
        fmt::format(
            R"({{"anyOf":[{{"enum":["none","auto","required"]}},{},{}]}})", tool_schema,
            R"({"type":"object","required":["type"],"properties":{"type":{"const":"allowed_tools"}}})")};
    return {field("tools", options.list, tools, "The functions that the model may call"),
            field("tool_choice", options.choice, choice, "Whether it must call one, and which"),
            field("parallel_tool_calls", options.parallel, types::boolean(),
                  "Allow several calls in one reply; true by default")};
}

}  // namespace coild::daemon
