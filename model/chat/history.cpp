#include "model/chat/history.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>

#include "model/chat/jinja/json.h"
#include "model/io/error.h"
#include "model/io/json.h"
#include "model/io/text.h"

namespace coild::model {
namespace {

constexpr std::size_t max_calls_in_message = 4096;
constexpr JsonLimits message_limits{.max_bytes = UINT64_MAX, .max_depth = 58};
constexpr JsonLimits argument_limits{.max_bytes = UINT64_MAX, .max_depth = 48};

/// These stand before and after the list of tools.
constexpr std::string_view general_instructions[]{
    "You are a helpful assistant with access to these tools:\n<tools>", R"(</tools>

To call a tool, reply in exactly this format, with no other text:
<tool_call>[{"name": "tool_name", "arguments": {"argument_name": "value"}}]</tool_call>
When you are given a tool's result, use it to answer in a sentence.)"};

/// A message while it is being rewritten.
struct Turn {
    std::string role;
    MarkedText content;
    Json extra = Json::object();
    Json::array_t calls;

    void add_paragraph(const MarkedText& text, std::string_view separator = "\n\n") {
        if (!content.empty() && !text.empty()) content.append(separator);
        content.append(text);
    }
};

using Turns = std::vector<Turn>;

std::string string_in(const Json& object, const char* key) {
    return object.contains(key) && object.at(key).is_string() ? object.at(key).get<std::string>()
                                                              : "";
}

/// Writes JSON with a space after each comma and colon, as the filter `tojson` does.
MarkedText spaced_json(const Json& value) {
    return jinja::to_json(jinja::from_json(dump_json(value), "a message"), {});
}

/// Returns the arguments as an object. A string that does not hold a JSON object is returned as is.
Json arguments_in(const Json& function) {
    Json given = function.value("arguments", Json());
    if (!given.is_string()) return given.is_object() ? given : Json::object();
    const std::string_view text = trimmed(given.get_ref<const std::string&>());
    if (text.empty() || text == "null") return Json::object();
    try {
        const Json value = parse_json(text, "The arguments", argument_limits);
        return value.is_object() ? value : given;
    } catch (const JsonError&) {
        return given;
    }
}

void normalize_call(Json& call, ArgumentForm form) {
    if (!call.is_object()) call = Json::object();
    if (!call["function"].is_object())
        call["function"] = {{"name", string_in(call, "name")},
                            {"arguments", call.value("arguments", Json())}};
    if (!call["type"].is_string()) call["type"] = "function";
    Json& function = call["function"];
    function["name"] = string_in(function, "name");
    const Json arguments = arguments_in(function);
    if (form == ArgumentForm::object || arguments.empty() || !function["arguments"].is_string())
        function["arguments"] =
            form == ArgumentForm::object ? arguments : Json(spaced_json(arguments).str());
}

Turn turn_of(const Message& message, ArgumentForm form) {
    Turn turn{message.role, MarkedText(message.content, true)};
    if (message.extra.empty()) return turn;
    turn.extra = parse_json(message.extra, "A message", message_limits);
    if (turn.extra.contains("tool_calls") && turn.extra["tool_calls"].is_array())
        turn.calls = std::move(turn.extra["tool_calls"]);
    turn.extra.erase("tool_calls");
    if (turn.calls.size() > max_calls_in_message)
        fail("A message has {} tool calls; the limit is {}.", with_commas(turn.calls.size()),
             with_commas(max_calls_in_message));
    for (Json& call : turn.calls) normalize_call(call, form);

    // Clients and templates use three different keys for reasoning, so all three are set.
    constexpr const char* names[]{"reasoning_content", "reasoning", "thinking"};
    for (const char* given : names) {
        const std::string thought = string_in(turn.extra, given);
        for (const char* name : names)
            if (!thought.empty() && !turn.extra.contains(name)) turn.extra[name] = thought;
    }
    return turn;
}

/// The calls of one message that have no result yet.
class PendingCalls {
public:
    void add(const std::string& client_id, const std::string& new_id) {
        const std::size_t place = in_order_.size();
        in_order_[place] = {client_id, new_id};
        by_client_id_.emplace(client_id, place);
    }

    /// Removes the first call with this id, or the first of all if the id is empty, and returns its
    /// new id.
    std::optional<std::string> take(const std::string& client_id) {
        if (in_order_.empty()) return std::nullopt;
        const std::string& wanted = client_id.empty() ? in_order_.begin()->second.first : client_id;
        const auto found = by_client_id_.lower_bound({wanted, 0});
        if (found == by_client_id_.end() || found->first != wanted) return std::nullopt;
        std::string new_id = std::move(in_order_.at(found->second).second);
        in_order_.erase(found->second);
        by_client_id_.erase(found);
        return new_id;
    }

private:
    /// From each call's place in its message to the client's id and the new one.
    std::map<std::size_t, std::pair<std::string, std::string>> in_order_;
    std::set<std::pair<std::string, std::size_t>> by_client_id_;
};

/// Gives each call an id, and each result the id of its call. Results without an id are matched to
/// the calls in order.
void assign_ids(Turns& turns, bool replaces_all) {
    PendingCalls pending;
    std::size_t count = 0;
    const auto id_for = [&](const std::string& given) {
        return replaces_all || given.empty() ? fmt::format("call{:05}", count++ % 100'000) : given;
    };
    for (Turn& turn : turns) {
        if (!turn.calls.empty()) pending = PendingCalls();
        for (Json& call : turn.calls) {
            const std::string given = string_in(call, "id"), id = id_for(given);
            pending.add(given, id);
            call["id"] = id;
        }
        if (turn.role != "tool") continue;
        const std::string given = string_in(turn.extra, "tool_call_id");
        const std::optional<std::string> id = pending.take(given);
        turn.extra["tool_call_id"] = id ? *id : id_for(given);
    }
}

/// Gives each call a message of its own, followed by its result. Results that answer none of the
/// calls come last.
Turns with_single_calls(Turns turns) {
    Turns split;
    for (std::size_t next = 0; next < turns.size();) {
        Turn turn = std::move(turns[next++]);
        const Json::array_t calls = std::exchange(turn.calls, {});
        if (calls.empty()) {
            split.push_back(std::move(turn));
            continue;
        }
        std::set<std::pair<std::string, std::size_t>> results;  // Each id, and its turn's place.
        for (; next < turns.size() && turns[next].role == "tool" && turns[next].calls.empty();
             ++next)
            results.emplace(string_in(turns[next].extra, "tool_call_id"), next);
        for (const Json& call : calls) {
            split.push_back(&call == &calls.front() ? turn : Turn{turn.role});
            split.back().calls = {call};
            const std::string id = string_in(call, "id");
            const auto result = results.lower_bound({id, 0});
            if (result == results.end() || result->first != id) continue;
            split.push_back(std::move(turns[result->second]));
            results.erase(result);
        }
        std::set<std::size_t> unmatched;
        for (const auto& result : results) unmatched.insert(result.second);
        for (const std::size_t place : unmatched) split.push_back(std::move(turns[place]));
    }
    return split;
}

MarkedText written_arguments(const Json& function, Dialect dialect) {
    const Json arguments = arguments_in(function);
    if (dialect == Dialect::json)
        return spaced_json(arguments.is_object() ? arguments : Json::object());
    MarkedText text;
    if (!arguments.is_object()) return text;
    for (const auto& [name, value] : arguments.get_ref<const Json::object_t&>()) {
        text.append((text.empty() ? "" : ", ") + name + '=', true);
        text.append(spaced_json(value));
    }
    return text;
}

void write_calls(Turn& turn, const CallSyntax& syntax) {
    if (turn.calls.empty()) return;
    MarkedText text;
    for (const Json& call : std::exchange(turn.calls, {})) {
        text.append(text.empty()
                        ? syntax.before_name
                        : syntax.between.value_or(syntax.after_arguments + syntax.before_name));
        text.append(string_in(call.at("function"), "name"), true);
        text.append(syntax.before_arguments);
        text.append(written_arguments(call.at("function"), syntax.dialect));
    }
    text.append(syntax.after_arguments);
    turn.add_paragraph(text, "\n");
}

/// Results become part of the user's turns.
Turns with_written_results(Turns turns) {
    Turns written;
    bool follows_result = false;
    for (Turn& turn : turns) {
        const bool is_result = turn.role == "tool";
        if (is_result) {
            MarkedText text("The tool's result: ");  // A small model would imitate a tag.
            text.append(turn.content);
            turn = {"user", std::move(text)};
        }
        if (std::exchange(follows_result, is_result) && turn.role == "user")
            written.back().add_paragraph(turn.content, "\n");
        else
            written.push_back(std::move(turn));
    }
    return written;
}

Turn& first_turn_as(Turns& turns, const std::string& role) {
    if (turns.empty() || turns.front().role != role) turns.insert(turns.begin(), Turn{role});
    return turns.front();
}

/// Puts "type" first in a tool's schema and drops "title". Small models mistake any other first key
/// for the name of an argument.
Json with_schema_type_first(Json function) {
    if (!function["parameters"].is_object()) function["parameters"] = Json::object();
    Json schema{{"type", "object"}};
    for (const auto& [name, value] : function["parameters"].get_ref<const Json::object_t&>())
        if (name != "type" && name != "title")
            schema.get_ref<Json::object_t&>().emplace_back(name, value);
    function["parameters"] = std::move(schema);
    return function;
}

void list_tools(Conversation& conversation, Turns& turns, const ToolSupport& support) {
    using enum ToolSupport::Listing;
    if (conversation.tools.empty() || (support.listing == variable && !support.needs_descriptions))
        return;
    Json tools = parse_json(conversation.tools, "The list of tools", message_limits),
         functions = Json::array();
    for (Json& tool : tools) {
        Json& function = tool["function"];
        function.erase("strict");
        function["description"] = string_in(function, "description");
        functions.push_back(with_schema_type_first(function));
    }
    conversation.tools = support.listing == variable ? dump_json(tools) : "";
    if (support.listing == system_member)
        first_turn_as(turns, "system").extra["tools"] = spaced_json(functions).str();
    if (support.listing != instructions) return;
    MarkedText paragraph(general_instructions[0]);
    paragraph.append(spaced_json(functions));
    paragraph.append(general_instructions[1]);
    first_turn_as(turns, support.takes_system_message ? "system" : "user").add_paragraph(paragraph);
}

/// One system message at most, and then the user and the assistant in turn.
Turns alternating(const Turns& turns, bool takes_system_message) {
    Turn system{"system"};
    Turns merged{{"user"}};
    for (const Turn& turn : turns) {
        const std::string role = turn.role == "assistant" ? turn.role : "user";
        if (turn.role == "system" && takes_system_message) {
            system.add_paragraph(turn.content);
        } else if (role == merged.back().role) {
            merged.back().add_paragraph(turn.content);
        } else if (!turn.content.empty()) {
            merged.push_back({role, turn.content});
        }
    }
    if (!system.content.empty()) merged.insert(merged.begin(), std::move(system));
    return merged;
}

Message message_of(Turn turn, const ToolSupport& support) {
    // gpt-oss's template treats the content of a message with calls as reasoning, and refuses a
    // message that also has `thinking`.
    if (!turn.calls.empty() && !turn.content.empty() &&
        support.syntax.before_name.ends_with(function_recipient))
        turn.extra.erase("thinking");
    if (!turn.calls.empty()) turn.extra["tool_calls"] = std::move(turn.calls);
    Message message{std::move(turn.role), "", turn.extra.empty() ? "" : dump_json(turn.extra)};
    std::size_t own = 0;
    while (turn.content.is_untrusted(own)) ++own;
    message.content = turn.content.view().substr(0, own);
    message.appended = turn.content.slice(own, turn.content.size());
    return message;
}

Conversation rewritten(Conversation conversation, const ToolSupport& support, bool alternates) {
    try {
        Turns turns;
        for (const Message& message : conversation.messages)
            turns.push_back(turn_of(message, support.argument_form));
        assign_ids(turns, support.needs_short_ids);
        if (!support.writes_calls) {
            for (Turn& turn : turns) write_calls(turn, support.syntax);
        } else if (!support.syntax.between) {
            turns = with_single_calls(std::move(turns));
        }
        if (!support.writes_results) turns = with_written_results(std::move(turns));
        if (alternates) turns = alternating(turns, support.takes_system_message);
        list_tools(conversation, turns, support);
        conversation.messages.clear();
        for (Turn& turn : turns)
            conversation.messages.push_back(message_of(std::move(turn), support));
        return conversation;
    } catch (const std::runtime_error& error) {
        throw std::invalid_argument(error.what());
    }
}

}  // namespace

bool involves_tools(const Conversation& conversation) {
    return !conversation.tools.empty() ||
           std::ranges::any_of(conversation.messages, [](const Message& message) {
               return message.role == "tool" ||
                      message.extra.find(R"("tool_calls")") != std::string::npos;
           });
}

Conversation adapted(Conversation conversation, const ToolSupport& support) {
    return rewritten(std::move(conversation), support, false);
}

Conversation flattened(Conversation conversation, ToolSupport support) {
    if (support.writes_calls) support.syntax = general_call_syntax();
    support.writes_calls = support.writes_results = false;
    return rewritten(std::move(conversation), support, true);
}

}  // namespace coild::model
