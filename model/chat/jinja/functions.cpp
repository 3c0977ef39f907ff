#include <algorithm>
#include <array>
#include <ctime>
#include <map>

#include "model/chat/jinja/builtins.h"
#include "model/chat/jinja/text.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

using Method = Value (*)(const Value& self, Arguments& arguments, Rendering& rendering);
using Methods = std::map<std::string_view, Method>;

constexpr std::size_t max_range = 100'000;  // The same as in Jinja's sandbox.

std::optional<std::string_view> text_or_none(const Value& value) {
    if (value.is_none()) return std::nullopt;
    return value.text().view();
}

Value list_of_parts(const Value& self, const std::vector<std::string_view>& parts,
                    Rendering& rendering) {
    rendering.charge(2 * parts.size());
    Items items;
    for (const std::string_view part : parts) items.emplace_back(marked_part(self.text(), part));
    return Value(std::move(items));
}

template <Sides sides>
Value strip_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    const Value characters = arguments.take("chars", Value());
    return Value(
        marked_part(self.text(), stripped(self.text().view(), sides, text_or_none(characters))));
}

template <Case wanted>
Value case_method(const Value& self, Arguments& /*arguments*/, Rendering& /*rendering*/) {
    return Value(in_case(self.text(), wanted));
}

bool has_affix(const Value& self, const Value& affix, Sides side) {
    const std::string_view text = self.text().view(), part = affix.text().view();
    return side == Sides::left ? text.starts_with(part) : text.ends_with(part);
}

template <Sides side>
Value affix_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    const Value affix = arguments.take("affix");
    return Value(
        std::ranges::any_of(affix.if_list() != nullptr ? affix.if_list()->items : Items{affix},
                            [&](const Value& one) { return has_affix(self, one, side); }));
}

template <Sides side>
Value remove_affix_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    const Value affix = arguments.take("affix");
    if (!has_affix(self, affix, side)) return self;
    const std::size_t begin = side == Sides::left ? affix.text().size() : 0;
    return Value(self.text().slice(begin, begin + self.text().size() - affix.text().size()));
}

Value split_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const Value separator = arguments.take("sep", Value());
    const std::int64_t limit = arguments.take("maxsplit", Value(std::int64_t{-1})).integer();
    return list_of_parts(self, split_text(self.text().view(), text_or_none(separator), limit),
                         rendering);
}

Value backwards(const Value& sequence, Rendering& rendering) {
    return get_slice(sequence, Value(), Value(), Value(std::int64_t{-1}), rendering);
}

Value rsplit_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const Value separator = arguments.take("sep", Value());
    Arguments mirrored{{separator.is_none() ? separator : backwards(separator, rendering),
                        arguments.take("maxsplit", Value(std::int64_t{-1}))}};
    Items parts = items_of(
        backwards(split_method(backwards(self, rendering), mirrored, rendering), rendering),
        rendering);
    for (Value& part : parts) part = backwards(part, rendering);
    return Value(std::move(parts));
}

Value find_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    const std::string_view text = self.text().view();
    const std::size_t at = find_text(text, arguments.take("sub").text().view());
    return at == std::string_view::npos ? Value(std::int64_t{-1})
                                        : Value(count_characters(text.substr(0, at)));
}

Value rfind_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const Value part = arguments.take("sub");
    Arguments mirrored{{backwards(part, rendering)}};
    const Value found = find_method(backwards(self, rendering), mirrored, rendering);
    if (found.integer() < 0) return Value(std::int64_t{-1});
    return Value(count_characters(self.text().view()) - count_characters(part.text().view()) -
                 found.integer());
}

Value count_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    return Value(split_text(self.text().view(), arguments.take("sub").text().view(), -1).size() -
                 1);
}

Value replace_method(const Value& self, Arguments& arguments, Rendering& /*rendering*/) {
    const Value from = arguments.take("old"), to = arguments.take("new");
    const Value limit = arguments.take("count", Value());
    return Value(replaced(self.text(), from.text().view(), to.text(),
                          limit.is_none() ? -1 : limit.integer()));
}

Value join_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const Items items = items_of(arguments.take("iterable"), rendering);
    MarkedText text;
    for (const Value& item : items) {
        if (&item != items.data()) text.append(self.text());
        text.append(item.text());
        check_size(text.size());
    }
    return Value(std::move(text));
}

/// Fields may be "{}", "{0}" or "{name}".
Value format_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const std::string_view format = self.text().view();
    const Items by_position = arguments.take_rest();
    Members fields;
    for (const Value& value : by_position)
        fields.emplace_back(Value(to_text(Value(fields.size()))), value);
    for (const auto& [name, value] : std::exchange(arguments.named, {}))
        fields.emplace_back(Value(MarkedText(name)), value);
    MarkedText text;
    std::size_t done = 0, next = 0;
    for (std::size_t at; (at = format.find_first_of("{}", done)) != std::string_view::npos;) {
        const bool doubled = at + 1 < format.size() && format[at + 1] == format[at];
        const std::size_t end = doubled ? at + 1 : format.find('}', at + 1);
        text.append(self.text(), done, doubled ? at + 1 : at);
        done = end + 1;
        if (doubled) continue;
        if (format[at] == '}' || end == std::string_view::npos) fail("a format has a lone brace");
        const std::string field(format.substr(at + 1, end - at - 1));
        rendering.charge(fields.size());
        const Value* value =
            find_member(fields, Value(MarkedText(field.empty() ? std::to_string(next++) : field)));
        if (value == nullptr)
            fail("coild cannot fill the field \"{{{}}}\" of a format", printable(field));
        text.append(to_text(*value));
        check_size(text.size());
    }
    text.append(self.text(), done);
    return Value(std::move(text));
}

const Methods& text_methods() {
    static const Methods table{
        {"capitalize", case_method<Case::capitalized>},
        {"count", count_method},
        {"endswith", affix_method<Sides::right>},
        {"find", find_method},
        {"format", format_method},
        {"join", join_method},
        {"lower", case_method<Case::lower>},
        {"lstrip", strip_method<Sides::left>},
        {"removeprefix", remove_affix_method<Sides::left>},
        {"removesuffix", remove_affix_method<Sides::right>},
        {"replace", replace_method},
        {"rfind", rfind_method},
        {"rsplit", rsplit_method},
        {"rstrip", strip_method<Sides::right>},
        {"split", split_method},
        {"splitlines",
         [](const Value& self, Arguments&, Rendering& rendering) {
             return list_of_parts(self, split_lines(self.text().view()), rendering);
         }},
        {"startswith", affix_method<Sides::left>},
        {"strip", strip_method<Sides::both>},
        {"title", case_method<Case::title>},
        {"upper", case_method<Case::upper>},
    };
    return table;
}

Value get_method(const Value& self, Arguments& arguments, Rendering& rendering) {
    const Value key = arguments.take("key"), fallback = arguments.take("default", Value());
    return apply_operator("in", key, self, rendering).is_true() ? get_item(self, key, rendering)
                                                                : fallback;
}

template <bool with_keys>
Value members_method(const Value& self, Arguments& /*arguments*/, Rendering& rendering) {
    rendering.charge(2 * self.dict().size());
    Items items;
    for (const auto& [key, member] : self.dict()) {
        items.push_back(with_keys ? Value(Items{key, member}, List::Kind::tuple) : member);
    }
    return Value(std::move(items));
}

const Methods& dict_methods() {
    static const Methods table{
        {"get", get_method},
        {"items", members_method<true>},
        {"keys", [](const Value& self, Arguments&,
                    Rendering& rendering) { return Value(items_of(self, rendering)); }},
        {"values", members_method<false>},
    };
    return table;
}

Value dict_function(const Value& /*self*/, Arguments& arguments, Rendering& rendering) {
    const Value first = arguments.take("", Value(Members()));
    Members members = first.if_dict() != nullptr ? first.dict() : Members();
    const auto set = [&](Value key, Value value) {
        rendering.charge_search(members, key);
        set_member(members, std::move(key), std::move(value));
    };
    for (const Value& pair : items_of(first, rendering)) {
        if (first.if_dict() != nullptr) break;
        const Items halves = items_of(pair, rendering);
        if (halves.size() != 2) pair.refuse_as("a key and a value");
        set(halves[0], halves[1]);
    }
    for (const auto& [name, value] : std::exchange(arguments.named, {}))
        set(Value(MarkedText(name)), value);
    return Value(std::move(members));
}

Value namespace_function(const Value& self, Arguments& arguments, Rendering& rendering) {
    Namespace* shared = rendering.new_namespace();
    shared->members = dict_function(self, arguments, rendering).dict();
    return Value(shared);
}

Value range_function(const Value& /*self*/, Arguments& arguments, Rendering& rendering) {
    const Value first = arguments.take("start"), second = arguments.take("stop", Value());
    const std::int64_t step = arguments.take("step", Value(std::int64_t{1})).integer();
    const std::int64_t stop = (second.is_none() ? first : second).integer();
    if (step == 0) fail("the step of a range is zero");
    Items items;
    for (std::int64_t at = second.is_none() ? 0 : first.integer();
         step > 0 ? at < stop : at > stop;) {
        if (items.size() == max_range)
            fail("a range passes the limit of {} items", with_commas(max_range));
        items.emplace_back(at);
        if (__builtin_add_overflow(at, step, &at)) break;
    }
    rendering.charge(items.size() / 2);
    return Value(std::move(items));
}

Value raise_function(const Value& /*self*/, Arguments& arguments, Rendering& /*rendering*/) {
    throw Refusal(printable(to_text(arguments.take("message")).view()));
}

Value strftime_function(const Value& /*self*/, Arguments& arguments, Rendering& rendering) {
    const Value format = arguments.take("format");
    rendering.charge_walk(format);
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    ::localtime_r(&now, &local);
    std::array<char, 1024> text{};
    const std::size_t size =
        std::strftime(text.data(), text.size(), format.text().str().c_str(), &local);
    if (size == 0 && !format.text().empty())
        fail("a date passes the limit of {} bytes", text.size() - 1);
    return Value(
        MarkedText({text.data(), size}, format.text().any_untrusted(0, format.text().size())));
}

const Methods& methods_of(const Value& self) {
    static const Methods none;
    static const Methods functions{
        {"dict", dict_function},
        {"namespace", namespace_function},
        {"raise_exception", raise_function},
        {"range", range_function},
        {"strftime_now", strftime_function},
    };
    if (self.if_text() != nullptr) return text_methods();
    if (self.if_dict() != nullptr) return dict_methods();
    return self.is_none() ? functions : none;
}

}  // namespace

bool has_method(const Value& self, std::string_view name) {
    return methods_of(self).contains(name);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the method takes its arguments out.
Value call_method(const Value& self, std::string_view name, Arguments arguments,
                  Rendering& rendering) {
    const bool is_text = self.if_text() != nullptr;
    if (is_text) {
        rendering.charge_walk(self);
        for (const Value& argument : arguments.positional) rendering.charge_walk(argument);
        for (const auto& [keyword, argument] : arguments.named) rendering.charge_walk(argument);
    }
    Value result = methods_of(self).at(name)(self, arguments, rendering);
    arguments.finish(name);
    if (is_text) rendering.charge_bulk(result.weight());
    return result;
}

}  // namespace coild::model::jinja
