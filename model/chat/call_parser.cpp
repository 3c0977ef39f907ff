#include "model/chat/call_parser.h"

#include <array>

#include "model/chat/loose_json.h"
#include "model/constraint/schema_document.h"
#include "model/io/text.h"

namespace coild::model {
namespace {

using Arguments = std::optional<std::string>;

constexpr std::string_view call_openers[]{"<tool_call>",         "<|tool_call>", "<|tool_call|>",
                                          "<|tool_call_start|>", "[TOOL_CALLS]", python_tag};
/// These may come between an opener and its call. Before any content, they also count as openers.
constexpr std::string_view call_lead_ins[]{"[", "functools", "```json", "```tool_code", "```"};
constexpr std::string_view call_closers[]{"</tool_call>",
                                          "<tool_call|>",
                                          "<|/tool_call|>",
                                          "<|tool_call_end|>",
                                          "<|call|>",
                                          function_close,
                                          "]",
                                          "}",
                                          ",",
                                          ";"};

bool is_name_byte(char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
           std::string_view("_-.:/").find(byte) != std::string_view::npos;
}

const Tool* find_tool(const CallRules& rules, std::string_view name) {
    constexpr std::string_view scope = "functions.";
    for (;; name.remove_prefix(scope.size())) {
        const auto found = std::ranges::find(rules.tools, name, &Tool::name);
        if (found != rules.tools.end()) return &*found;
        if (!name.starts_with(scope)) return nullptr;
    }
}

/// Takes a fixed part of the model's syntax, ignoring differences in white space.
bool take_fixed(Scanner& text, std::string_view fixed) {
    for (std::size_t at = 0; at < fixed.size(); ++at) {
        if (is_space(fixed[at])) continue;
        text.take_space();
        if (fixed.substr(at).starts_with(id_placeholder)) {
            if (text.take_while(is_name_byte).empty()) return false;
            at += id_placeholder.size() - 1;
        } else if (!text.take(fixed.substr(at, 1))) {
            return false;
        }
    }
    return true;
}

/// A parameter's text has no quotes, so only its schema can tell 7 from "7".
std::string parameter_json(std::string_view value, constraints::Types types) {
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    Scanner text(trimmed(value));
    const auto json = take_value(text);
    if (!json || !text.at_end() || json->starts_with('"')) return json_string(value);
    const bool fits = (constraints::type_of(Json::parse(*json)) & types) != 0;
    return fits || (types & constraints::type::string) == 0 ? *json : json_string(value);
}

Arguments take_parameters(Scanner& text, const Tool& tool, const CallRules& rules) {
    std::vector<std::pair<std::string_view, std::string_view>> parameters;
    for (text.take_space(); text.take(parameter_open); text.take_space()) {
        const std::string_view name = text.take_until({">", "\n"});
        if (!text.take(">")) return std::nullopt;
        const std::string_view value =
            rules.mode == CallRules::Mode::loose
                ? text.take_until({parameter_close, "\n<parameter=", "\n</function>"})
                : text.take_until({parameter_close});
        if (text.at_end()) return std::nullopt;
        text.take(parameter_close);
        parameters.emplace_back(name, value);
    }
    if (!text.is_before("</")) return std::nullopt;
    std::optional<constraints::SchemaDocument> schema;
    try {
        schema.emplace(tool.schema, tool.name);
    } catch (const std::runtime_error&) {
        schema.emplace("{}", tool.name);
    }
    std::string json = "{";
    for (const auto& [name, value] : parameters)
        json += (json.size() > 1 ? "," : "") + json_string(name) + ':' +
                parameter_json(value, schema->types_of_property(name));
    return json + '}';
}

std::optional<ParsedCall> call_of(const Tool* tool, Arguments arguments) {
    if (tool == nullptr || !arguments) return std::nullopt;
    return ParsedCall{tool, std::move(*arguments)};
}

/// Arguments may be a string that holds the object, as in OpenAI's API.
Arguments take_object_or_string(Scanner& text) {
    if (text.peek() != '"') return text.take("null") ? "{}" : take_object(text);
    const auto json = take_value(text);
    if (!json) return std::nullopt;
    const std::string content = Json::parse(*json);
    Scanner inner(content);
    return content.empty() ? "{}" : take_object(inner);
}

/// {"name": ..., "arguments": ...}, in any order, and perhaps inside {"function": ...}.
std::optional<ParsedCall> take_envelope(Scanner& text, const CallRules& rules,
                                        bool is_inner = false) {
    ParsedCall call{nullptr, "{}"};
    const auto take_member = [&](const std::string& key) {
        if (key == R"("arguments")" || key == R"("parameters")" || key == R"("args")") {
            const Arguments arguments = take_object_or_string(text);
            call.arguments = arguments.value_or("");
            return arguments.has_value();
        }
        if (key == R"("function")" && !is_inner && text.peek() == '{') {
            call = take_envelope(text, rules, true).value_or(ParsedCall{});
            return call.tool != nullptr;
        }
        if (key == R"("name")" || key == R"("function")") {
            const auto name = take_value(text);
            call.tool = name && name->starts_with('"')
                            ? find_tool(rules, Json::parse(*name).get<std::string>())
                            : nullptr;
            return call.tool != nullptr;
        }
        return (key == R"("type")" || key == R"("id")") && take_value(text);
    };
    const bool is_whole =
        text.take("{") && take_members(text, ":", "}", take_member) && text.take("}");
    return is_whole ? call_of(call.tool, std::move(call.arguments)) : std::nullopt;
}

/// <function=name>, and then parameters in tags or a JSON object.
std::optional<ParsedCall> take_function_element(Scanner& text, const CallRules& rules) {
    const Tool* tool = take_tool(text, rules);
    if (tool == nullptr || !text.take(">")) return std::nullopt;
    text.take_space();
    return call_of(tool,
                   text.peek() == '{' ? take_object(text) : take_parameters(text, *tool, rules));
}

/// name(a=1), call:name{a:1} or name[CALL_ID]id[ARGS]{"a": 1}
std::optional<ParsedCall> take_named_call(Scanner& text, const CallRules& rules) {
    text.take("call:");
    const Tool* tool = take_tool(text, rules);
    if (tool == nullptr) return std::nullopt;
    if (text.take("(")) {
        text.take_space();
        const Arguments arguments = text.peek() == '{' ? take_object(text) : take_keywords(text);
        return text.take(")") ? call_of(tool, arguments) : std::nullopt;
    }
    if (text.take("[CALL_ID]")) text.take_while(is_name_byte);
    text.take("[ARGS]");
    return call_of(tool, take_object(text));
}

std::optional<ParsedCall> take_loose_call(Scanner& text, const CallRules& rules,
                                          Preceded preceded) {
    constexpr int max_marks = 4;
    int marks = 0;
    for (text.take_space(); marks < max_marks; ++marks, text.take_space()) {
        const bool takes_lead_in = marks > 0 || preceded != Preceded::by_content;
        if (!text.take_any(call_openers) && !(takes_lead_in && text.take_any(call_lead_ins))) break;
    }
    if (text.take(function_open)) return take_function_element(text, rules);
    if (marks == 0 && preceded == Preceded::by_content) return std::nullopt;
    if (text.peek() == '{') return take_envelope(text, rules);
    return marks > 0 || preceded == Preceded::by_call ? take_named_call(text, rules) : std::nullopt;
}

/// A name may be followed at once by bytes that a name could have, so each tool is tried.
const Tool* take_name_in_syntax(Scanner& text, const CallRules& rules, bool is_in_trigger = false) {
    if (!is_in_trigger) text.take_space();
    const std::string_view next =
        std::string_view(rules.syntax.before_arguments).substr(0, is_in_trigger ? 1 : 0);
    const std::size_t start = text.position();
    for (const Tool& tool : rules.tools) {
        text.go_back(start);
        if (!text.take(tool.name) || !text.is_before(next) ||
            !take_fixed(text, rules.syntax.before_arguments))
            continue;
        text.take_space();
        if (rules.syntax.dialect == Dialect::python ||
            text.peek() == (rules.syntax.dialect == Dialect::tagged ? '<' : '{'))
            return &tool;
    }
    return nullptr;
}

}  // namespace

const Tool* take_tool(Scanner& text, const CallRules& rules) {
    return find_tool(rules, text.take_while(is_name_byte));
}

std::optional<std::string> take_object(Scanner& text) {
    text.take_space();
    return text.peek() == '{' ? take_value(text) : std::nullopt;
}

const Tool* take_call_start(Scanner& text, const CallRules& rules, Preceded preceded) {
    const std::size_t start = text.position();
    const CallSyntax& syntax = rules.syntax;
    if (preceded == Preceded::by_call && syntax.between && !syntax.reopens() &&
        take_fixed(text, *syntax.between)) {
        if (const Tool* tool = take_name_in_syntax(text, rules)) return tool;
    }
    // The automaton enforces only calls that start with the exact trigger, so no other may count.
    const bool is_exact = rules.mode == CallRules::Mode::enforced;
    for (const CallSyntax::Opening& opening : rules.openings) {
        text.go_back(start);
        if (opening.at_start && preceded == Preceded::by_content) continue;
        text.take_space();
        const bool begins =
            is_exact ? text.take(opening.trigger) : take_fixed(text, opening.trigger);
        if (!begins || !take_fixed(text, opening.rest)) continue;
        if (const Tool* tool = take_name_in_syntax(text, rules, is_exact && opening.at_start))
            return tool;
    }
    return nullptr;
}

std::optional<ParsedCall> take_call(Scanner& text, const CallRules& rules, Preceded preceded) {
    // The automaton has not checked a call in any other syntax than the model's own.
    if (rules.mode == CallRules::Mode::loose) {
        const std::size_t start = text.position();
        if (auto call = take_loose_call(text, rules, preceded)) return call;
        text.go_back(start);
    }
    const Tool* tool = take_call_start(text, rules, preceded);
    if (tool == nullptr) return std::nullopt;
    if (rules.syntax.dialect == Dialect::tagged)
        return call_of(tool, take_parameters(text, *tool, rules));
    return call_of(
        tool, rules.syntax.dialect == Dialect::python ? take_keywords(text) : take_object(text));
}

bool take_closer(Scanner& text, const CallRules& rules) {
    const std::size_t start = text.position();
    const bool has_own = take_fixed(text, rules.syntax.after_arguments) && text.position() > start;
    if (has_own || (text.position() > start && text.at_end())) return true;
    text.go_back(start);
    text.take_space();
    if (text.take("```")) return is_space(text.peek()) || text.at_end();
    return std::ranges::any_of(
        call_closers, [&](std::string_view closer) { return text.take_even_if_cut(closer); });
}

}  // namespace coild::model
