#include "daemon/protocols/openai/tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/protocols/openai/choices.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::http {
namespace {

constexpr std::size_t max_tools = 512;
constexpr std::size_t max_tool_name_bytes = 128;

/// Templates write a name into JSON without escaping it.
bool is_tool_name(std::string_view name) {
    constexpr std::string_view letters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";
    return !name.empty() && name.size() <= max_tool_name_bytes &&
           name.find_first_not_of(letters) == std::string_view::npos;
}

/// Of an item of `tools`, or of a `tool_choice`.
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
        if (std::ranges::count(list.names, name) > 0) reject_as(quote(name) + " twice");
        list.schemas.push_back(
            read_arguments_schema(member_of(member_of(tool, "function"), "parameters"), name));
        list.names.push_back(std::move(name));
    }
    return list;
}

ToolChoice read_tool_choice(const Json& value) {
    using enum ToolChoice::Kind;
    if (value == "none") return {none};
    if (value == "auto") return {automatic};
    if (value == "required") return {required};
    return {required, read_tool_name(value)};
}

void check_tool_choice(const ToolOptions& options) {
    const std::vector<std::string>& names = options.tools.names;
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
    for (std::size_t i = 0; i < options.tools.names.size(); ++i) {
        const std::string& name = options.tools.names[i];
        if (name != options.choice.name.value_or(name)) continue;
        constraint.alternatives.push_back(
            {{literal, syntax.before_name + name + syntax.before_arguments},
             {schema, options.tools.schemas[i]},
             {literal, syntax.after_arguments}});
    }
}

model::CallPatterns patterns_for(const ToolOptions& options, const Chat& chat) {
    check_tool_choice(options);
    return {chat.call_syntax(), options.tools.names};
}

}  // namespace

bool ToolOptions::may_call() const {
    return choice.kind == ToolChoice::Kind::required ||
           (choice.kind == ToolChoice::Kind::automatic && !tools.names.empty());
}

Fields tool_fields(ToolOptions& options) {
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
        R"("none", "auto", "required" or {"type": "function", "function": {"name": ...}})",
        Notation::json, read_tool_choice,
        fmt::format(R"({{"anyOf":[{{"enum":["none","auto","required"]}},{}]}})", tool_schema)};
    return {field("tools", options.tools, tools, "The functions that the model may call"),
            field("tool_choice", options.choice, choice, "Whether it must call one, and which"),
            field("parallel_tool_calls", options.parallel, types::boolean(),
                  "Allow several calls in one reply; true by default")};
}

ToolReplies::ToolReplies(const ToolOptions& options, const Chat& chat, GenerateRequest& request)
    : patterns_(patterns_for(options, chat)), stream_(request.stream) {
    using enum model::CallReader::Expect;
    const bool must_call = options.choice.kind == ToolChoice::Kind::required;
    request.conversation.tools = options.tools.json;
    if (must_call) request.form = {"tools"};
    if (request.form) allow_calls(request.form->constraint, options, chat.call_syntax());
    const auto unsure = options.parallel ? any_calls : first_call;
    readers_.assign(request.n, {patterns_, must_call ? sure_call : unsure});
}

void ToolReplies::write(JsonWriter& json, std::size_t choice, std::string_view text, bool is_last) {
    const model::ReplyDelta delta = readers_[choice].read(text, is_last);
    // A message that only calls has no content, so none of its deltas may have any.
    json.key("content");
    delta.content.empty() && (!is_last || has_calls(choice)) ? json.null()
                                                             : json.value(delta.content);
    if (delta.calls.empty()) return;
    json.key("tool_calls").open('[');
    for (const model::ReplyDelta::Call& call : delta.calls) {
        const bool is_new = !call.name.empty();
        json.open('{');
        if (stream_) json.member("index", call.index);
        if (is_new) json.member("id", random_id("call")).member("type", "function");
        json.key("function").open('{');
        if (is_new) json.member("name", call.name);
        json.member("arguments", call.arguments).close('}').close('}');
    }
    json.close(']');
}

}  // namespace coild::daemon::http
