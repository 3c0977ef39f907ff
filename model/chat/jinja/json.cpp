#include "model/chat/jinja/json.h"

#include <nlohmann/json.hpp>

#include "model/io/error.h"
#include "model/io/json.h"

namespace coild::model::jinja {
namespace {

Value value_of(const Json& json) {
    if (json.is_string()) return Value(MarkedText(json.get_ref<const std::string&>(), true));
    if (json.is_array()) {
        Items items;
        items.reserve(json.size());
        for (const Json& item : json) items.push_back(value_of(item));
        return Value(std::move(items));
    }
    if (json.is_object()) {
        Members members;
        for (const auto& [key, member] : json.get_ref<const Json::object_t&>())
            members.emplace_back(Value(MarkedText(key, true)), value_of(member));
        return Value(std::move(members));
    }
    if (json.is_null()) return {};
    if (json.is_boolean()) return Value(json.get<bool>());
    const bool overflows = json.is_number_unsigned() && json.get<std::int64_t>() < 0;
    if (json.is_number_float() || overflows) return Value(json.get<double>());
    return Value(json.get<std::int64_t>());
}

/// Python's `json.dumps`. The library's writer would lose the marks on the text.
class JsonDump {
public:
    explicit JsonDump(const JsonStyle& style) : style_(style) {}

    void write(const Value& value, std::size_t depth) {
        if (const MarkedText* text = value.if_text()) {
            write_string(*text);
        } else if (const List* list = value.if_list()) {
            if (list->kind == List::Kind::generator)
                fail("a generator needs the filter list before tojson");
            out.append("[");
            for (const Value& item : list->items) {
                separate(&item != list->items.data(), depth + 1);
                write(item, depth + 1);
            }
            if (!list->items.empty()) separate(false, depth);
            out.append("]");
        } else if (const Members* members = value.if_dict()) {
            write_object(style_.sort_keys ? sorted_by_key(*members) : *members, depth);
        } else {
            out.append(scalar(value));
        }
    }

    MarkedText out;

private:
    static std::string scalar(const Value& value) {
        if (value.is_none()) return "null";
        if (const bool* flag = value.if_flag()) return *flag ? "true" : "false";
        if (!value.is_number()) value.refuse_as("something that JSON can hold");
        return to_text(value).str();
    }

    void write_object(const Members& members, std::size_t depth) {
        out.append("{");
        for (const auto& [key, member] : members) {
            separate(&key != &members[0].first, depth + 1);
            write_string(key.if_text() != nullptr ? key.text() : MarkedText(scalar(key)));
            out.append(style_.after_key);
            write(member, depth + 1);
        }
        if (!members.empty()) separate(false, depth);
        out.append("}");
    }

    void separate(bool after_item, std::size_t depth) {
        if (after_item) out.append(style_.after_item);
        if (style_.indent) out.append("\n");
        check_size(out.size() + (style_.indent ? depth * style_.indent->size() : 0));
        for (std::size_t level = 0; style_.indent && level < depth; ++level)
            out.append(*style_.indent);
    }

    void write_string(const MarkedText& text) {
        out.append("\"");
        for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
            const bool mark = text.is_untrusted(begin);
            while (end < text.size() && text.is_untrusted(end) == mark) ++end;
            const std::string run =
                json_string(text.view().substr(begin, end - begin), style_.ascii_only);
            out.append(std::string_view(run).substr(1, run.size() - 2), mark);
        }
        out.append("\"");
    }

    const JsonStyle& style_;
};

}  // namespace

Value from_json(std::string_view text, const std::string& name) {
    std::size_t values = 0;
    const auto count = [&](std::span<const JsonStep> /*path*/, const Json& /*value*/) {
        check_size(++values * sizeof(Value));
        return false;
    };
    // The levels that are left over are for the lists and messages that the value is put into.
    return value_of(parse_json(text, name, {.max_depth = max_value_depth - 4}, {.consume = count}));
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
    JsonDump dump(style);
    dump.write(value, 0);
    return std::move(dump.out);
}

}  // namespace coild::model::jinja
