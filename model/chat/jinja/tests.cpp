#include <map>

#include "model/chat/jinja/builtins.h"
#include "model/io/error.h"

namespace coild::model::jinja {
namespace {

using Property = bool (*)(const Value&);

// Undefined counts because Jinja gives it a length and no items.
bool is_iterable(const Value& v) {
    return v.if_text() != nullptr || v.if_list() != nullptr || v.if_dict() != nullptr ||
           v.if_undefined() != nullptr;
}

const std::map<std::string_view, Property>& properties() {
    static const std::map<std::string_view, Property> table{
        {"boolean", [](const Value& v) { return v.if_flag() != nullptr; }},
        {"callable", [](const Value& v) { return v.if_callable() != nullptr; }},
        {"defined", [](const Value& v) { return v.if_undefined() == nullptr; }},
        {"even", [](const Value& v) { return v.integer() % 2 == 0; }},
        {"false", [](const Value& v) { return v.if_flag() != nullptr && !v.is_true(); }},
        {"float", [](const Value& v) { return v.if_float() != nullptr; }},
        {"integer", [](const Value& v) { return v.if_integer() != nullptr; }},
        {"iterable", is_iterable},
        {"mapping", [](const Value& v) { return v.if_dict() != nullptr; }},
        {"none", [](const Value& v) { return v.is_none(); }},
        {"number", [](const Value& v) { return v.is_number(); }},
        {"odd", [](const Value& v) { return v.integer() % 2 != 0; }},
        {"sequence", is_iterable},
        {"string", [](const Value& v) { return v.if_text() != nullptr; }},
        {"true", [](const Value& v) { return v.if_flag() != nullptr && v.is_true(); }},
        {"undefined", [](const Value& v) { return v.if_undefined() != nullptr; }},
    };
    return table;
}

/// The tests that take an argument, and the operator that each applies to it.
const std::map<std::string_view, std::string_view>& relations() {
    static const std::map<std::string_view, std::string_view> table{
        {"==", "=="}, {"eq", "=="},     {"equalto", "=="},    {"!=", "!="}, {"ne", "!="},
        {"<", "<"},   {"lt", "<"},      {"lessthan", "<"},    {"<=", "<="}, {"le", "<="},
        {">", ">"},   {"gt", ">"},      {"greaterthan", ">"}, {">=", ">="}, {"ge", ">="},
        {"in", "in"}, {"sameas", "=="}, {"divisibleby", "%"}};
    return table;
}

}  // namespace

bool has_test(std::string_view name) {
    return properties().contains(name) || relations().contains(name);
}

bool apply_test(std::string_view name, const Value& subject, Arguments arguments,
                Rendering& rendering) {
    rendering.charge(1);
    if (const auto property = properties().find(name); property != properties().end()) {
        arguments.finish(name);
        return property->second(subject);
    }
    if (!has_test(name)) fail("coild does not implement the test \"{}\"", printable(name));
    const Value other = arguments.take("other");
    arguments.finish(name);
    if (name == "sameas" && (subject.if_flag() == nullptr) != (other.if_flag() == nullptr))
        return false;
    return apply_operator(relations().at(name), subject, other, rendering).is_true() !=
           (name == "divisibleby");
}

}  // namespace coild::model::jinja
