#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "model/chat/jinja/builtins.h"
#include "model/chat/jinja/json.h"
#include "model/chat/jinja/text.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

using Filter = Value (*)(const Value& subject, Arguments& arguments, Rendering& rendering);

Value as_string(const Value& subject, Rendering& rendering) {
    if (subject.if_text() != nullptr) return subject;
    rendering.charge_walk(subject);
    return Value(to_text(subject));
}

/// The filters that are a string's method under the same or another name.
const std::map<std::string_view, std::string_view>& method_filters() {
    static const std::map<std::string_view, std::string_view> table{{"capitalize", "capitalize"},
                                                                    {"lower", "lower"},
                                                                    {"replace", "replace"},
                                                                    {"trim", "strip"},
                                                                    {"upper", "upper"}};
    return table;
}

/// Follows a path such as "function.name". None is the empty path.
Value follow(Value item, const Value& path, Rendering& rendering) {
    if (path.is_none()) return item;
    if (path.is_whole()) return get_item(item, path, rendering);
    rendering.charge_walk(path);
    for (const std::string_view part : split_text(path.text().view(), ".", -1)) {
        std::int64_t index = 0;
        const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), index);
        const bool is_index = error == std::errc() && end == part.data() + part.size();
        item = get_item(item, is_index ? Value(index) : Value(MarkedText(part)), rendering);
    }
    return item;
}

/// Pairs each item with its sort key, as the arguments of `sort`, `min` and the like define it.
Members keyed_items(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const bool by_case = arguments.take("case_sensitive", Value(false)).is_true();
    const Value path = arguments.take("attribute", Value());
    Members keyed;
    for (const Value& item : items_of(subject, rendering)) {
        Value key = follow(item, path, rendering);
        if (!by_case && key.if_text() != nullptr) key = call_method(key, "lower", {}, rendering);
        keyed.emplace_back(std::move(key), item);
    }
    return keyed;
}

Items sorted_items(Members keyed, bool descending, Rendering& rendering) {
    std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
        rendering.charge(1);
        return apply_operator(descending ? ">" : "<", a.first, b.first, rendering).is_true();
    });
    Items items;
    for (auto& [key, item] : keyed) items.push_back(std::move(item));
    return items;
}

Value sort_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const bool descending = arguments.take("reverse", Value(false)).is_true();
    return Value(sorted_items(keyed_items(subject, arguments, rendering), descending, rendering));
}

Value dictsort_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const Value by_case = arguments.take("case_sensitive", Value(false));
    const bool by_value = arguments.take("by", Value("key")) == Value("value");
    Arguments order{
        {arguments.take("reverse", Value(false)), by_case, Value(std::int64_t{by_value ? 1 : 0})}};
    subject.dict();
    return sort_filter(call_method(subject, "items", {}, rendering), order, rendering);
}

template <bool largest>
Value extreme_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const Items items =
        sorted_items(keyed_items(subject, arguments, rendering), largest, rendering);
    return items.empty() ? Value(Undefined{"an item"}) : items[0];
}

Value unique_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    Items keys, items;
    for (const auto& [key, item] : keyed_items(subject, arguments, rendering)) {
        if (apply_operator("in", key, Value(keys), rendering).is_true()) continue;
        keys.push_back(key);
        items.push_back(item);
    }
    return Value(std::move(items), List::Kind::generator);
}

/// The arguments that a filter hands on to the filter or test that it names.
Arguments remaining(Arguments& arguments) {
    return {arguments.take_rest(), std::exchange(arguments.named, {})};
}

/// The filters that use this treat any false value, None included, as an empty list.
Items items_if_any(const Value& subject, Rendering& rendering) {
    return subject.is_true() ? items_of(subject, rendering) : Items();
}

template <bool keep, bool by_attribute>
Value select_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    Value path;
    if (by_attribute) path = arguments.take("attribute");
    const Value test = arguments.take("", Value());
    const Arguments passed = remaining(arguments);
    Items items;
    for (const Value& item : items_if_any(subject, rendering)) {
        const Value tested = follow(item, path, rendering);
        if ((test.is_none() ? tested.is_true()
                            : apply_test(test.text().view(), tested, passed, rendering)) == keep) {
            items.push_back(item);
        }
    }
    return Value(std::move(items), List::Kind::generator);
}

Value map_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    Items items = items_if_any(subject, rendering);
    if (arguments.positional.empty()) {
        const Value path = arguments.take("attribute"),
                    fallback = arguments.take("default", Value());
        for (Value& item : items) {
            item = follow(item, path, rendering);
            if (item.if_undefined() != nullptr && !fallback.is_none()) item = fallback;
        }
    } else {
        const Value filter = arguments.take("");
        const Arguments passed = remaining(arguments);
        if (passed.positional.size() > max_value_depth) fail("map has too many arguments");
        for (Value& item : items)
            item = apply_filter(filter.text().view(), item, passed, rendering);
    }
    return Value(std::move(items), List::Kind::generator);
}

Value join_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const Value separator = as_string(arguments.take("d", Value("")), rendering);
    const Value path = arguments.take("attribute", Value());
    Items items = items_of(subject, rendering);
    for (Value& item : items) item = as_string(follow(item, path, rendering), rendering);
    return call_method(separator, "join", {{Value(std::move(items))}}, rendering);
}

Value sum_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const Value path = arguments.take("attribute", Value());
    Value total = arguments.take("start", Value(std::int64_t{0}));
    for (const Value& item : items_of(subject, rendering)) {
        total = apply_operator("+", total, follow(item, path, rendering), rendering);
    }
    return total;
}

Value length_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    if (const List* list = subject.if_list()) return Value(list->items.size());
    if (subject.if_text() == nullptr) return Value(items_of(subject, rendering).size());
    rendering.charge_bulk(subject.weight());
    return Value(count_characters(subject.text().view()));
}

template <std::int64_t index>
Value end_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    const bool indexed = subject.if_list() != nullptr || subject.if_text() != nullptr;
    return get_item(indexed ? subject : Value(items_of(subject, rendering)), Value(index),
                    rendering);
}

Value reverse_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    return get_slice(subject.if_text() != nullptr
                         ? subject
                         : Value(items_of(subject, rendering), List::Kind::generator),
                     Value(), Value(), Value(std::int64_t{-1}), rendering);
}

Value default_filter(const Value& subject, Arguments& arguments, Rendering& /*rendering*/) {
    const Value fallback = arguments.take("default_value", Value(""));
    const bool if_false = arguments.take("boolean", Value(false)).is_true();
    return subject.if_undefined() != nullptr || (if_false && !subject.is_true()) ? fallback
                                                                                 : subject;
}

Value items_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    if (subject.if_undefined() != nullptr) return Value(Items());
    subject.dict();
    return call_method(subject, "items", {}, rendering);
}

std::optional<double> parsed_number(const Value& subject, Rendering& rendering) {
    if (subject.is_number() || subject.if_undefined() != nullptr) return subject.number();
    if (subject.if_text() == nullptr) return std::nullopt;
    rendering.charge_walk(subject);
    std::string_view text = stripped(subject.text().view(), Sides::both);
    if (text.starts_with('+')) text.remove_prefix(1);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number))
        return std::nullopt;
    return number;
}

Value int_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    Value fallback = arguments.take("default", Value(std::int64_t{0}));
    if (subject.is_whole()) return Value(subject.integer());
    const std::optional<double> number = parsed_number(subject, rendering);
    if (!number) return fallback;
    if (std::abs(*number) > 0x1p53) fail("coild converts only numbers up to 2^53 to integers");
    return Value(static_cast<std::int64_t>(*number));
}

Value float_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const Value fallback = arguments.take("default", Value(0.0));
    const std::optional<double> number = parsed_number(subject, rendering);
    return number ? Value(*number) : fallback;
}

Value abs_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    return apply_operator("*", subject, Value(std::int64_t{subject.number() < 0 ? -1 : 1}),
                          rendering);
}

MarkedText indentation(const Value& width, Rendering& rendering) {
    return (width.if_text() != nullptr ? width : apply_operator("*", Value(" "), width, rendering))
        .text();
}

Value indent_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    const MarkedText indent =
        indentation(arguments.take("width", Value(std::int64_t{4})), rendering);
    const bool first = arguments.take("first", Value(false)).is_true();
    const bool blank = arguments.take("blank", Value(false)).is_true();
    rendering.charge_walk(subject);
    MarkedText ended = subject.text(), text;
    ended.append("\n");
    for (const std::string_view line : split_lines(ended.view())) {
        const bool is_first = line.data() == ended.view().data();
        if (!is_first) text.append("\n");
        if (is_first ? first : blank || !line.empty()) text.append(indent);
        text.append(marked_part(ended, line));
        check_size(text.size());
    }
    rendering.charge_bulk(text.size());
    return Value(std::move(text));
}

// Unlike the method, Jinja's filter starts a word only after white space, a hyphen or a bracket.
Value title_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    MarkedText text;
    bool starts_word = true;
    for (const Value& character : items_of(as_string(subject, rendering), rendering)) {
        const std::string_view own = character.text().view();
        text.append(in_case(character.text(), starts_word ? Case::upper : Case::lower));
        starts_word = own.find_first_of("-({[<") == 0 || stripped(own, Sides::left).empty();
    }
    return Value(std::move(text));
}

Value format_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    return apply_operator("%", as_string(subject, rendering),
                          Value(arguments.take_rest(), List::Kind::tuple), rendering);
}

Value tojson_filter(const Value& subject, Arguments& arguments, Rendering& rendering) {
    JsonStyle style{.ascii_only = arguments.take("ensure_ascii", Value(false)).is_true()};
    if (const Value indent = arguments.take("indent", Value()); !indent.is_none()) {
        style.indent = indentation(indent, rendering);
        style.after_item = MarkedText(",");
    }
    if (const Value separators = arguments.take("separators", Value()); !separators.is_none()) {
        style.after_item = get_item(separators, Value(std::int64_t{0}), rendering).text();
        style.after_key = get_item(separators, Value(std::int64_t{1}), rendering).text();
    }
    style.sort_keys = arguments.take("sort_keys", Value(false)).is_true();
    rendering.charge_walk(subject);
    Value json(to_json(subject, style));
    rendering.charge_walk(json);
    return json;
}

Value string_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    return as_string(subject, rendering);
}

Value list_filter(const Value& subject, Arguments& /*arguments*/, Rendering& rendering) {
    return Value(items_of(subject, rendering));
}

const std::map<std::string_view, Filter>& own_filters() {
    static const std::map<std::string_view, Filter> table{
        {"abs", abs_filter},
        {"count", length_filter},
        {"d", default_filter},
        {"default", default_filter},
        {"dictsort", dictsort_filter},
        {"first", end_filter<0>},
        {"float", float_filter},
        {"format", format_filter},
        {"indent", indent_filter},
        {"int", int_filter},
        {"items", items_filter},
        {"join", join_filter},
        {"last", end_filter<-1>},
        {"length", length_filter},
        {"list", list_filter},
        {"map", map_filter},
        {"max", extreme_filter<true>},
        {"min", extreme_filter<false>},
        {"reject", select_filter<false, false>},
        {"rejectattr", select_filter<false, true>},
        {"reverse", reverse_filter},
        {"safe", string_filter},
        {"select", select_filter<true, false>},
        {"selectattr", select_filter<true, true>},
        {"sort", sort_filter},
        {"string", string_filter},
        {"sum", sum_filter},
        {"title", title_filter},
        {"tojson", tojson_filter},
        {"unique", unique_filter},
    };
    return table;
}

}  // namespace

bool has_filter(std::string_view name) {
    return own_filters().contains(name) || method_filters().contains(name);
}

Value apply_filter(std::string_view name, const Value& subject, Arguments arguments,
                   Rendering& rendering) {
    rendering.charge(1 + arguments.positional.size() + arguments.named.size());
    if (const auto method = method_filters().find(name); method != method_filters().end()) {
        return call_method(as_string(subject, rendering), method->second, std::move(arguments),
                           rendering);
    }
    if (!has_filter(name)) fail("coild does not implement the filter \"{}\"", printable(name));
    Value result = own_filters().at(name)(subject, arguments, rendering);
    arguments.finish(name);
    return result;
}

}  // namespace coild::model::jinja
