#include "model/chat/jinja/json.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "model/io/error.h"
#include "model/io/json_file.h"
#include "model/io/json_text.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

class ValueBuilder final : public nlohmann::json::json_sax_t {
public:
    explicit ValueBuilder(const std::string& name) : name_(name), levels_(1) {}

    Value result() const { return levels_[0].at(0); }

    bool null() override { return add(Value()); }
    bool boolean(bool value) override { return add(Value(value)); }
    bool number_integer(std::int64_t value) override { return add(Value(value)); }
    bool number_unsigned(std::uint64_t value) override {
        return add(value >> 63 == 0 ? Value(value) : Value(static_cast<double>(value)));
    }
    bool number_float(double value, const std::string& /*text*/) override {
        return add(Value(value));
    }
    bool string(std::string& value) override { return add(Value(MarkedText(value, true))); }
    bool key(std::string& value) override { return string(value); }
    bool binary(nlohmann::json::binary_t& /*value*/) override { return false; }
    bool start_object(std::size_t size) override { return start_array(size); }
    bool start_array(std::size_t /*size*/) override {
        levels_.emplace_back();
        return true;
    }
    bool end_array() override { return add(Value(close())); }
    bool end_object() override {
        const Items items = close();
        Members members;
        std::unordered_map<std::string_view, std::size_t> places;
        for (std::size_t at = 0; at < items.size(); at += 2) {
            const auto [place, added] = places.try_emplace(items[at].text().view(), members.size());
            if (added) members.emplace_back(items[at], Value());
            members[place->second].second = items[at + 1];
        }
        return add(Value(std::move(members)));
    }
    bool parse_error(std::size_t offset, const std::string& /*token*/,
                     const nlohmann::json::exception& /*error*/) override {
        fail("{} is not valid JSON at byte {}", name_, with_commas(offset));
    }

private:
    bool add(Value value) {
        levels_.back().push_back(std::move(value));
        check_size(++values_ * sizeof(Value));
        return true;
    }

    Items close() {
        Items items = std::move(levels_.back());
        levels_.pop_back();
        return items;
    }

    const std::string& name_;
    std::vector<Items> levels_;  ///< In an object, keys and values take turns.
    std::size_t values_ = 0;
};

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
        for (std::size_t at = 0; at < text.size();) {
            const std::string_view character = character_at(text.view(), at);
            const std::uint32_t point = code_point_of(character);
            std::string escape = json_escape(character[0]);
            if (style_.ascii_only && point >= 0x7F) {
                escape = point < 0x10000 ? fmt::format("\\u{:04x}", point)
                                         : fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (point >> 10),
                                                       0xDC00 + (point & 0x3FF));
            }
            out.append(escape.empty() ? character : escape, text.is_quoted(at));
            at += character.size();
        }
        out.append("\"");
    }

    const JsonStyle& style_;
};

}  // namespace

Value from_json(std::string_view text, const std::string& name) {
    check_json_limits(text, name, {.max_depth = max_value_depth - 4});
    ValueBuilder builder(name);
    nlohmann::json::sax_parse(text, &builder);
    return builder.result();
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
    JsonDump dump(style);
    dump.write(value, 0);
    return std::move(dump.out);
}

}  // namespace coild::model::jinja
