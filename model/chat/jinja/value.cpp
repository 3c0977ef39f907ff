#include "model/chat/jinja/value.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

/// Python's `repr` of a string.
MarkedText python_literal(const MarkedText& text) {
    const auto has = [&](char byte) { return text.view().find(byte) != std::string_view::npos; };
    const std::string quote = has('\'') && !has('"') ? "\"" : "'";
    MarkedText result(quote);
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view character = character_at(text.view(), at);
        const auto point = static_cast<utf8proc_int32_t>(code_point_of(character));
        const char group = utf8proc_category_string(point)[0];
        std::string shown(character);
        if (character == quote || point == '\\') {
            shown.insert(shown.begin(), '\\');
        } else if (point == '\n' || point == '\r' || point == '\t') {
            shown = point == '\n' ? "\\n" : point == '\r' ? "\\r" : "\\t";
        } else if (point != ' ' && (group == 'C' || group == 'Z')) {
            shown = point < 0x100     ? fmt::format("\\x{:02x}", point)
                    : point < 0x10000 ? fmt::format("\\u{:04x}", point)
                                      : fmt::format("\\U{:08x}", point);
        }
        result.append(shown, text.is_untrusted(at));
        at += character.size();
    }
    result.append(quote);
    return result;
}

void append_repr(const Value& value, MarkedText& out) {
    const char* separator = "";
    if (const MarkedText* text = value.if_text()) {
        out.append(python_literal(*text));
    } else if (const List* list = value.if_list()) {
        const bool is_tuple = list->kind == List::Kind::tuple;
        out.append(is_tuple ? "(" : "[");
        for (const Value& item : list->items) {
            out.append(std::exchange(separator, ", "));
            append_repr(item, out);
        }
        out.append(!is_tuple ? "]" : list->items.size() == 1 ? ",)" : ")");
    } else if (const Members* members = value.if_dict()) {
        out.append("{");
        for (const auto& [key, member] : *members) {
            out.append(std::exchange(separator, ", "));
            append_repr(key, out);
            out.append(": ");
            append_repr(member, out);
        }
        out.append("}");
    } else if (const bool* flag = value.if_flag()) {
        out.append(*flag ? "True" : "False");
    } else if (const std::int64_t* integer = value.if_integer()) {
        out.append(std::to_string(*integer));
    } else if (const double* number = value.if_float()) {
        const std::string digits = fmt::format("{}", *number);
        out.append(digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits);
    } else if (value.is_none() || value.if_undefined() != nullptr) {
        out.append(value.is_none() ? "None" : "Undefined");
    } else {
        value.refuse_as("something that can be printed");
    }
}

}  // namespace

void check_size(std::size_t bytes) {
    if (bytes <= max_value_bytes) return;
    fail("a value passes the limit of {} bytes", with_commas(max_value_bytes));
}

Value::Value() = default;

Value::Value(Undefined undefined)
    : data_(std::make_shared<const Undefined>(std::move(undefined))) {}

Value::Value(MarkedText text) {
    check_size(text.size());
    weight_ += static_cast<std::uint32_t>(text.size());
    data_ = std::make_shared<const MarkedText>(std::move(text));
}

Value::Value(Items items, List::Kind kind) {
    for (const Value& item : items) count_in(item);
    data_ = std::make_shared<const List>(List{std::move(items), kind});
}

Value::Value(Members members) {
    for (const auto& [key, member] : members) {
        count_in(key);
        count_in(member);
    }
    data_ = std::make_shared<const Members>(std::move(members));
}

Value::Value(Callable callable) {
    count_in(callable.self);
    data_ = std::make_shared<const Callable>(std::move(callable));
}

void Value::count_in(const Value& part) {
    weight_ += part.weight_;
    depth_ = std::max(depth_, part.depth_ + 1);
    check_size(weight_);
    if (depth_ > max_value_depth) fail("a value nests deeper than {} levels", max_value_depth);
}

Namespace* Value::if_namespace() const {
    return std::holds_alternative<Namespace*>(data_) ? std::get<Namespace*>(data_) : nullptr;
}

bool Value::is_true() const {
    if (is_number()) return number() != 0;
    if (const MarkedText* own = if_text()) return !own->empty();
    if (const List* list = if_list())
        return !list->items.empty() || list->kind == List::Kind::generator;
    if (const Members* members = if_dict()) return !members->empty();
    return !is_none() && if_undefined() == nullptr;
}

std::int64_t Value::integer() const {
    if (!is_whole()) refuse_as("an integer");
    return if_flag() != nullptr ? static_cast<std::int64_t>(*if_flag()) : *if_integer();
}

double Value::number() const {
    if (!is_number()) refuse_as("a number");
    return is_whole() ? static_cast<double>(integer()) : *if_float();
}

const MarkedText& Value::text() const {
    if (if_text() == nullptr) refuse_as("a string");
    return *if_text();
}

const Members& Value::dict() const {
    if (if_dict() == nullptr) refuse_as("a mapping");
    return *if_dict();
}

std::string_view Value::type_name() const {
    constexpr std::array names{"none",      "a boolean", "an integer", "a float",   "a namespace",
                               "undefined", "a string",  "a list",     "a mapping", "a function"};
    static_assert(names.size() == std::variant_size_v<decltype(data_)>);
    return names[data_.index()];
}

void Value::refuse_as(std::string_view wanted) const {
    if (const Undefined* undefined = if_undefined()) {
        fail("\"{}\" is undefined", printable(undefined->name));
    }
    fail("it has {} where it needs {}", type_name(), wanted);
}

bool operator==(const Value& a, const Value& b) {
    if (a.is_whole() && b.is_whole()) return a.integer() == b.integer();
    if (a.is_number() && b.is_number()) return a.number() == b.number();
    if (a.if_text() != nullptr && b.if_text() != nullptr) return a.text().view() == b.text().view();
    if (const List* x = a.if_list(), *y = b.if_list(); x != nullptr && y != nullptr) {
        return (x->kind == List::Kind::tuple) == (y->kind == List::Kind::tuple) &&
               x->items == y->items;
    }
    if (const Members* x = a.if_dict(), *y = b.if_dict(); x != nullptr && y != nullptr) {
        if (x == y) return true;
        // Sorting keeps two large mappings from taking quadratic time.
        return x->size() == y->size() && sorted_by_key(*x) == sorted_by_key(*y);
    }
    if (a.if_namespace() != nullptr) return a.if_namespace() == b.if_namespace();
    if (a.if_callable() != nullptr) return a.if_callable() == b.if_callable();
    if (a.if_undefined() != nullptr) return b.if_undefined() != nullptr;
    return a.is_none() && b.is_none();
}

bool is_less(const Value& a, const Value& b) {
    if (a.is_whole() && b.is_whole()) return a.integer() < b.integer();
    if (a.if_text() != nullptr) return a.text().view() < b.text().view();
    if (a.if_list() == nullptr || b.if_list() == nullptr) return a.number() < b.number();
    const Items &x = a.if_list()->items, &y = b.if_list()->items;
    const auto [left, right] = std::mismatch(x.begin(), x.end(), y.begin(), y.end());
    return right != y.end() && (left == x.end() || is_less(*left, *right));
}

const Value* find_member(const Members& members, const Value& key) {
    for (const auto& [own, member] : members) {
        if (own == key) return &member;
    }
    return nullptr;
}

void set_member(Members& members, Value key, Value value) {
    if (key.if_text() == nullptr && !key.is_number() && !key.is_none()) key.refuse_as("a key");
    for (auto& [own, member] : members) {
        if (own == key) {
            member = std::move(value);
            return;
        }
    }
    members.emplace_back(std::move(key), std::move(value));
}

Members sorted_by_key(Members members) {
    const auto order = [](const Value& key) { return key.is_none() ? 0 : key.is_number() ? 1 : 2; };
    std::stable_sort(members.begin(), members.end(), [&](const auto& a, const auto& b) {
        if (order(a.first) != order(b.first)) return order(a.first) < order(b.first);
        return !a.first.is_none() && is_less(a.first, b.first);
    });
    return members;
}

MarkedText to_text(const Value& value) {
    if (const MarkedText* text = value.if_text()) return *text;
    MarkedText out;
    if (value.if_undefined() == nullptr) append_repr(value, out);
    return out;
}

}  // namespace coild::model::jinja
