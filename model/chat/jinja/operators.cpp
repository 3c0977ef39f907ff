#include <algorithm>
#include <cmath>

#include "model/chat/jinja/builtins.h"
#include "model/chat/jinja/text.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

std::int64_t whole_arithmetic(std::string_view symbol, std::int64_t a, std::int64_t b) {
    std::int64_t result = 1;
    bool overflow = false;
    if (symbol == "+") {
        overflow = __builtin_add_overflow(a, b, &result);
    } else if (symbol == "-") {
        overflow = __builtin_sub_overflow(a, b, &result);
    } else if (symbol == "*") {
        overflow = __builtin_mul_overflow(a, b, &result);
    } else if (symbol == "**") {
        // Only 0, 1 and -1 get past the 64th power, and their powers repeat.
        for (b = std::min(b, 64 + b % 2); b > 0 && !overflow; --b) {
            overflow = __builtin_mul_overflow(result, a, &result);
        }
    } else if (b == -1) {
        return symbol == "%" ? 0 : whole_arithmetic("-", 0, a);
    } else {
        const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
        result = symbol == "%" ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
    }
    if (overflow) fail("an integer passes the limit of 64 bits");
    return result;
}

Value arithmetic(std::string_view symbol, const Value& a, const Value& b) {
    const double x = a.number(), y = b.number();
    if (y == 0 && (symbol == "/" || symbol == "//" || symbol == "%")) fail("it divides by zero");
    if (a.is_whole() && b.is_whole() && symbol != "/" && (symbol != "**" || y >= 0)) {
        return Value(whole_arithmetic(symbol, a.integer(), b.integer()));
    }
    const double result = symbol == "+"    ? x + y
                          : symbol == "-"  ? x - y
                          : symbol == "*"  ? x * y
                          : symbol == "/"  ? x / y
                          : symbol == "//" ? std::floor(x / y)
                          : symbol == "%"  ? x - y * std::floor(x / y)
                                           : std::pow(x, y);
    if (!std::isfinite(result)) fail("a number is not finite");
    return Value(result);
}

Value joined(const Value& a, const Value& b, Rendering& rendering) {
    if (const List* list = a.if_list()) {
        if (b.if_list() == nullptr) b.refuse_as("a list");
        Items items = items_of(a, rendering);
        for (Value& item : items_of(b, rendering)) items.push_back(std::move(item));
        return Value(std::move(items), list->kind);
    }
    rendering.charge_bulk(a.weight() + b.weight());
    MarkedText text = a.text();
    text.append(b.text());
    return Value(std::move(text));
}

Value repeated(const Value& part, std::int64_t times, Rendering& rendering) {
    const std::size_t count = std::max<std::int64_t>(times, 0);
    rendering.charge(count);
    check_size(count * (part.weight() - sizeof(Value)));
    if (const List* list = part.if_list()) {
        rendering.charge(count * list->items.size());
        Items items;
        for (std::size_t i = 0; i < count; ++i)
            items.insert(items.end(), list->items.begin(), list->items.end());
        return Value(std::move(items), list->kind);
    }
    rendering.charge_bulk(count * part.text().size());
    MarkedText text;
    for (std::size_t i = 0; i < count; ++i) text.append(part.text());
    return Value(std::move(text));
}

Value percent_formatted(const MarkedText& format, const Value& values, Rendering& rendering) {
    const List* list = values.if_list();
    Arguments arguments{list != nullptr && list->kind == List::Kind::tuple ? list->items
                                                                           : Items{values}};
    rendering.charge_walk(values);
    rendering.charge(format.size() / 4);
    MarkedText text;
    std::size_t done = 0;
    for (std::size_t at; (at = format.view().find('%', done)) != std::string_view::npos;
         done = at + 2) {
        const std::string_view field = format.view().substr(at, 2);
        text.append(format, done, field == "%%" ? at + 1 : at);
        if (field == "%s") {
            text.append(to_text(arguments.take(field)));
        } else if (field == "%d") {
            text.append(std::to_string(arguments.take(field).integer()));
        } else if (field != "%%") {
            fail("coild does not implement the format \"{}\"", printable(field));
        }
    }
    arguments.finish("the format");
    text.append(format, done);
    return Value(std::move(text));
}

void charge_comparison(const Value& a, const Value& b, Rendering& rendering) {
    const Value& lighter = a.weight() < b.weight() ? a : b;
    if (lighter.if_text() != nullptr) return rendering.charge_bulk(lighter.weight());
    rendering.charge_walk(lighter);
}

const Value* look_up(const Members& members, const Value& key, Rendering& rendering) {
    rendering.charge_search(members, key);
    return find_member(members, key);
}

bool is_within(const Value& part, const Value& whole, Rendering& rendering) {
    if (const Members* members = whole.if_dict())
        return look_up(*members, part, rendering) != nullptr;
    if (const MarkedText* text = whole.if_text()) {
        rendering.charge_bulk(text->size());
        return find_text(text->view(), part.text().view()) != std::string_view::npos;
    }
    return std::ranges::any_of(items_of(whole, rendering), [&](const Value& item) {
        charge_comparison(item, part, rendering);
        return item == part;
    });
}

const Members* members_of(const Value& object) {
    return object.if_namespace() != nullptr ? &object.if_namespace()->members : object.if_dict();
}

std::optional<Value> bound_method(const Value& object, const Value& name) {
    if (object.is_none() || name.if_text() == nullptr || !has_method(object, name.text().view())) {
        return std::nullopt;
    }
    return Value(Callable{name.text().str(), object});
}

/// The offset at which each character starts, and then the text's size.
std::vector<std::uint32_t> character_offsets(const Value& text, Rendering& rendering) {
    rendering.charge_walk(text);
    const std::string_view bytes = text.text().view();
    std::vector<std::uint32_t> offsets{0};
    for (std::size_t at = 0; at < bytes.size();) {
        at += character_at(bytes, at).size();
        offsets.push_back(static_cast<std::uint32_t>(at));
    }
    return offsets;
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& a, const Value& b,
                     Rendering& rendering) {
    if (symbol == "in") return Value(is_within(a, b, rendering));
    if (symbol.find_first_of("=<>") != std::string_view::npos) {
        charge_comparison(a, b, rendering);
        if (symbol == "==" || symbol == "!=") return Value((a == b) == (symbol == "=="));
        return Value((symbol[0] == '<' ? is_less(a, b) : is_less(b, a)) ||
                     (symbol.size() == 2 && a == b));
    }
    if (symbol == "~") {
        const auto printed = [&](const Value& side) {
            return apply_filter("string", side, {}, rendering);
        };
        return joined(printed(a), printed(b), rendering);
    }
    const auto is_sequence = [](const Value& side) {
        return side.if_text() != nullptr || side.if_list() != nullptr;
    };
    if (symbol == "+" && is_sequence(a)) return joined(a, b, rendering);
    if (symbol == "*" && is_sequence(a)) return repeated(a, b.integer(), rendering);
    if (symbol == "*" && is_sequence(b)) return repeated(b, a.integer(), rendering);
    if (symbol == "%" && a.if_text() != nullptr) return percent_formatted(a.text(), b, rendering);
    return arithmetic(symbol, a, b);
}

// A dot finds a method before a key, and brackets find a key before a method.
Value get_attribute(const Value& object, const Value& name, Rendering& rendering) {
    if (std::optional<Value> method = bound_method(object, name)) return *method;
    return get_item(object, name, rendering);
}

Value get_item(const Value& object, const Value& key, Rendering& rendering) {
    if (object.if_undefined() != nullptr) object.refuse_as("an object");
    if (const Members* members = members_of(object)) {
        if (const Value* member = look_up(*members, key, rendering)) return *member;
    } else if (key.is_whole()) {
        const auto place = [index =
                                key.integer()](std::int64_t count) -> std::optional<std::size_t> {
            if (index < -count || index >= count) return std::nullopt;
            return index < 0 ? index + count : index;
        };
        if (const List* list = object.if_list()) {
            if (const auto at = place(std::ssize(list->items))) return list->items[*at];
        } else if (const MarkedText* text = object.if_text()) {
            const std::vector<std::uint32_t> offsets = character_offsets(object, rendering);
            if (const auto at = place(std::ssize(offsets) - 1)) {
                return Value(text->slice(offsets[*at], offsets[*at + 1]));
            }
        }
    }
    if (std::optional<Value> method = bound_method(object, key)) return *method;
    return Value(Undefined{key.if_text() != nullptr ? key.text().str().substr(0, 64) : "an item"});
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step,
                Rendering& rendering) {
    const List* list = object.if_list();
    const auto offsets =
        list != nullptr ? std::vector<std::uint32_t>() : character_offsets(object, rendering);
    const std::int64_t count = list != nullptr ? std::ssize(list->items) : std::ssize(offsets) - 1;
    const std::int64_t stride =
        step.is_none() ? 1 : std::clamp(step.integer(), -count - 1, count + 1);
    if (stride == 0) fail("the step of a slice is zero");
    const std::int64_t lowest = stride > 0 ? 0 : -1, highest = lowest + count;
    const auto bound = [&](const Value& given, bool is_low) {
        if (given.is_none()) return is_low ? lowest : highest;
        return std::clamp(given.integer() + (given.integer() < 0 ? count : 0), lowest, highest);
    };
    const std::int64_t end = bound(stop, stride < 0);
    Items items;
    MarkedText text;
    for (std::int64_t at = bound(start, stride > 0); stride > 0 ? at < end : at > end;
         at += stride) {
        if (list != nullptr) {
            items.push_back(list->items[at]);
        } else {
            text.append(object.text(), offsets[at], offsets[at + 1]);
        }
    }
    rendering.charge(items.size() / 2);
    return list != nullptr ? Value(std::move(items), list->kind) : Value(std::move(text));
}

Items items_of(const Value& iterable, Rendering& rendering) {
    Items items;
    if (const List* list = iterable.if_list()) {
        items = list->items;
    } else if (const Members* members = iterable.if_dict()) {
        for (const auto& [key, member] : *members) items.push_back(key);
    } else if (const MarkedText* text = iterable.if_text()) {
        rendering.charge(2 * text->size());
        const std::vector<std::uint32_t> offsets = character_offsets(iterable, rendering);
        for (std::size_t at = 1; at < offsets.size(); ++at)
            items.emplace_back(text->slice(offsets[at - 1], offsets[at]));
    } else if (iterable.if_undefined() == nullptr) {
        iterable.refuse_as("a list");
    }
    rendering.charge(items.size() / 2);
    return items;
}

}  // namespace coild::model::jinja
