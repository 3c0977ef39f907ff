#include "model/constraint/schema.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "model/io/error.h"
#include "model/io/json.h"

namespace coild::model::constraints {
namespace {

constexpr std::size_t max_tags = 4;  // Nested unions can give one schema several tags.

// A reference into an allOf or a constant makes the reader go over the same text again, so the
// total that it reads has its own limit.
constexpr std::size_t max_weight = 4 << 20;

constexpr std::string_view annotations[] = {
    "$comment", "$defs",       "$id",        "$schema",     "contentEncoding", "contentMediaType",
    "default",  "definitions", "deprecated", "description", "example",         "examples",
    "id",       "nullable",    "readOnly",   "title",       "writeOnly"};

constexpr std::pair<std::string_view, Types> type_names[] = {
    {"null", type::null},     {"boolean", type::boolean}, {"integer", type::integer},
    {"number", type::number}, {"string", type::string},   {"array", type::array},
    {"object", type::object}};

Types type_of(const Json& value) {
    if (value.is_number())
        return std::trunc(value.get<double>()) == value.get<double>() ? type::integer
                                                                      : type::fraction;
    return std::ranges::find(type_names, value.type_name(),
                             &std::pair<std::string_view, Types>::first)
        ->second;
}

/// An integer beyond 64 bits is parsed as a double, and has lost digits.
bool has_rounded_integer(const Json& value) {
    if (value.is_structured()) return std::ranges::any_of(value, has_rounded_integer);
    return value.is_number_float() && std::abs(value.get<double>()) >= 0x1p63;
}

/// About how many bytes of a keyword's value are kept.
std::size_t weight_of(const std::string& keyword, const Json& value) {
    if (keyword == "enum" || keyword == "const" || keyword == "required" || value.is_string())
        return dump_json(value).size();
    std::size_t weight = 1 + value.size();
    if (value.is_object())
        for (const auto& member : value.get_ref<const Json::object_t&>())
            weight += member.first.size();
    return weight;
}

/// Decodes one step of a JSON pointer in a URI fragment.
std::string unescape_step(std::string_view step) {
    std::string name;
    for (std::size_t at = 0; at < step.size(); ++at) {
        const std::string_view code = step.substr(at + 1, 2);
        unsigned char byte = step[at];
        if (byte == '~' && (code.starts_with('0') || code.starts_with('1')))
            byte = step[++at] == '0' ? '~' : '/';
        else if (byte == '%')
            at +=
                std::from_chars(code.data(), code.data() + code.size(), byte, 16).ptr - code.data();
        name += static_cast<char>(byte);
    }
    return name;
}

/// One member of a schema, with ways to read its value that name it if they fail.
struct Keyword {
    const Schema& schema;
    const std::string& name;
    const Json& value;

    [[noreturn]] void refuse(std::string_view problem) const { schema.refuse(name, problem); }

    void expect(bool holds, std::string_view what) const {
        if (!holds) refuse(fmt::format("must be {}, not {}", what, printable(dump_json(value))));
    }

    const std::string& text() const {
        expect(value.is_string(), "a string");
        return value.get_ref<const std::string&>();
    }

    const Json::array_t& list() const {
        expect(value.is_array(), "a list");
        return value.get_ref<const Json::array_t&>();
    }

    const Json::object_t& members() const {
        expect(value.is_object(), "an object");
        return value.get_ref<const Json::object_t&>();
    }

    long double number() const {
        expect(value.is_number(), "a number");
        return value.get<long double>();
    }

    std::uint32_t count() const {
        expect(type_of(value) == type::integer && number() >= 0, "an integer from 0");
        return static_cast<std::uint32_t>(std::min<long double>(number(), unbounded - 1));
    }

    Types types() const {
        Types all = 0;
        expect(value.is_string() || value.is_array(), "a type or a list of types");
        for (const Json& one : value) {
            const auto* known = std::ranges::find_if(type_names, [&](const auto& entry) {
                return one.is_string() && one.get_ref<const std::string&>() == entry.first;
            });
            expect(known != std::end(type_names),
                   "null, boolean, integer, number, string, array or object");
            all |= known->second;
        }
        return all;
    }

    /// Reads `min<suffix>` or `max<suffix>`, if this is one of them.
    bool limits(std::string_view suffix, Counts& counts) const {
        if (name.size() < 3 || std::string_view(name).substr(3) != suffix) return false;
        if (name.starts_with("min")) counts.min = std::max(counts.min, count());
        if (name.starts_with("max")) counts.max = std::min(counts.max, count());
        return name.starts_with("min") || name.starts_with("max");
    }
};

class SchemaReader {
public:
    SchemaReader(const Json& root, const std::string& name, std::size_t room)
        : root_(root), room_(room) {
        schema_for(root, nullptr, name);
    }

    std::deque<Schema> read_all() {
        // This is a queue and not recursion, because a chain of references can be very long.
        for (; !unread_.empty(); unread_.pop_front()) {
            Reading reading{*unread_.front().first};
            read(reading, *unread_.front().second);
            finish(reading);
        }
        if (inner_id_ != nullptr && has_references_)
            inner_id_->refuse("$id",
                              "changes what a \"$ref\" means, which is not supported. Remove it");
        mark_tags();
        return std::move(schemas_);
    }

private:
    /// The parts of an allOf are all read into one schema.
    struct Reading {
        Schema& schema;
        std::string branching;  ///< The keyword that gave it branches.
        std::string other;      ///< A keyword that cannot stand beside that.
        const Json* array_source = nullptr;
        const Json* object_source = nullptr;
        std::vector<std::string> required;
        const Json* key_patterns = nullptr;
    };

    Schema& add(const Schema* parent, std::string place) {
        if (schemas_.size() == room_) throw TooLarge(max_subschemas, "subschemas");
        return schemas_.emplace_back(Schema{parent, std::move(place)});
    }

    Schema* schema_for(const Json& json, const Schema* parent, std::string place) {
        Schema*& schema = known_[&json];
        if (schema == nullptr) {
            schema = &add(parent, std::move(place));
            unread_.emplace_back(schema, &json);
        }
        return schema;
    }

    const Schema* child(const Keyword& keyword) {
        return schema_for(keyword.value, &keyword.schema, "/" + keyword.name);
    }

    std::vector<Schema*> children(const Keyword& keyword) {
        std::vector<Schema*> all;
        for (const Json& item : keyword.list())
            all.push_back(
                schema_for(item, &keyword.schema, fmt::format("/{}/{}", keyword.name, all.size())));
        return all;
    }

    const Json* member_of(const Json& json, const std::string& name) {
        const auto [entry, is_new] = indices_.try_emplace(&json);
        if (is_new && json.is_structured())
            for (const auto& item : json.items()) entry->second[item.key()] = &item.value();
        return entry->second[name];
    }

    Schema* referent(const Keyword& keyword) {
        const std::string_view pointer = keyword.text();
        keyword.expect(pointer == "#" || pointer.starts_with("#/"),
                       "a place in the same schema, such as \"#/$defs/Name\"");
        has_references_ = true;
        const Json* json = &root_;
        for (std::size_t at = 1; at < pointer.size();) {
            const std::size_t end = std::min(pointer.find('/', at + 1), pointer.size());
            json = member_of(*json, unescape_step(pointer.substr(at + 1, end - at - 1)));
            keyword.expect(json != nullptr, "a place that the schema has");
            if (json->is_object() && member_of(*json, "$id") != nullptr)
                inner_id_ = &keyword.schema;
            at = end;
        }
        return schema_for(*json, &schemas_.front(), printable(pointer.substr(1)));
    }

    void read(Reading& reading, const Json& json) {
        Schema& schema = reading.schema;
        if (json.is_boolean()) {
            if (!json.get<bool>()) schema.types = 0;
            return;
        }
        if (!json.is_object())
            schema.refuse("",
                          "must be an object, true or false, not " + printable(dump_json(json)));
        for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
            const Keyword keyword{schema, name, value};
            weight_ += weight_of(name, value);
            if (weight_ > max_weight) throw TooLarge(max_weight, "bytes of schema to be read");
            if (name == "$id" && &json != &root_) inner_id_ = &schema;
            if (std::ranges::count(annotations, name) > 0 || read_logic(reading, keyword)) continue;
            reading.other = name;
            if (name == "enum" || name == "const")
                read_values(schema, keyword);
            else if (read_bound(schema.bounds, keyword))
                schema.implied_types |= type::number;
            else if (read_string(schema.text, keyword))
                schema.implied_types |= type::string;
            else if (read_array(schema, keyword, json))
                claim(reading.array_source, json, keyword, schema.implied_types, type::array);
            else if (read_object(reading, keyword))
                claim(reading.object_source, json, keyword, schema.implied_types, type::object);
            else
                keyword.refuse("is not supported. Remove it, and check that rule in the client");
        }
    }

    /// Keywords for arrays and objects depend on the keywords beside them, so they may come from
    /// only one part of an allOf.
    static void claim(const Json*& source, const Json& json, const Keyword& keyword, Types& implied,
                      Types types) {
        if (source != nullptr && source != &json)
            keyword.refuse("describes what another part of \"allOf\" does too. Merge the parts");
        source = &json;
        implied |= types;
    }

    bool read_logic(Reading& reading, const Keyword& keyword) {
        Schema& schema = reading.schema;
        if (keyword.name == "type") {
            schema.types &= keyword.types();
        } else if (keyword.name == "discriminator") {
            const Json* tag = member_of(keyword.value, "propertyName");
            if (tag != nullptr && tag->is_string()) unions_.emplace_back(&schema, tag);
        } else if (keyword.name == "allOf") {
            for (const Json& part : keyword.list()) read(reading, part);
        } else if (keyword.name == "not" && keyword.value == Json::object()) {
            schema.types = 0;
        } else if (keyword.name == "$ref" || keyword.name == "anyOf" || keyword.name == "oneOf") {
            if (!reading.branching.empty()) reading.other = reading.branching;
            reading.branching = keyword.name;
            schema.branches =
                keyword.name == "$ref" ? std::vector{referent(keyword)} : children(keyword);
            keyword.expect(!schema.branches.empty(), "a list of one schema or more");
            schema.is_one_of = keyword.name == "oneOf";
        } else {
            return false;
        }
        return true;
    }

    static void read_values(Schema& schema, const Keyword& keyword) {
        if (has_rounded_integer(keyword.value))
            keyword.refuse("has a number of 2^63 or more, which is not supported. Use a string");
        std::set<std::string> earlier;
        if (schema.values)
            for (const Schema::Value& value : *schema.values) earlier.insert(value.json);
        std::vector<Schema::Value> values;
        const auto add_value = [&](const Json& value) {
            if (!schema.values || earlier.contains(dump_json(value)))
                values.push_back({type_of(value), dump_json(value)});
        };
        if (keyword.name == "const")
            add_value(keyword.value);
        else
            std::ranges::for_each(keyword.list(), add_value);
        schema.values = std::move(values);
    }

    static bool read_bound(NumberBounds& bounds, const Keyword& keyword) {
        if (keyword.name == "minimum")
            bounds.minimum = std::max(bounds.minimum, keyword.number());
        else if (keyword.name == "exclusiveMinimum")
            bounds.exclusive_minimum = std::max(bounds.exclusive_minimum, keyword.number());
        else if (keyword.name == "maximum")
            bounds.maximum = std::min(bounds.maximum, keyword.number());
        else if (keyword.name == "exclusiveMaximum")
            bounds.exclusive_maximum = std::min(bounds.exclusive_maximum, keyword.number());
        else
            return false;
        return true;
    }

    static bool read_string(StringRules& rules, const Keyword& keyword) {
        if (keyword.name == "pattern") {
            rules.patterns.push_back(keyword.text());
        } else if (keyword.name == "format") {
            if (!rules.format.empty()) keyword.refuse("is given twice in \"allOf\". Keep one");
            rules.format = keyword.text();
        } else {
            return keyword.limits("Length", rules.length);
        }
        return true;
    }

    bool read_array(Schema& schema, const Keyword& keyword, const Json& json) {
        if (keyword.name == "prefixItems" ||
            (keyword.name == "items" && keyword.value.is_array())) {
            if (!schema.first_items.empty()) keyword.refuse("is a second list of items. Keep one");
            schema.first_items = children(keyword);
        } else if (keyword.name == "items") {
            schema.other_items = child(keyword);
        } else if (keyword.name == "additionalItems") {
            if (json.contains("items") && json["items"].is_array())
                schema.other_items = child(keyword);
        } else if (keyword.name != "uniqueItems" || keyword.value != false) {
            return keyword.limits("Items", schema.item_count);
        }
        return true;
    }

    bool read_object(Reading& reading, const Keyword& keyword) {
        Schema& schema = reading.schema;
        if (keyword.name == "properties") {
            auto& properties = schema.properties.emplace();
            for (const auto& [name, value] : keyword.members())
                properties.push_back(
                    {name, schema_for(value, &schema, "/properties/" + printable(name))});
        } else if (keyword.name == "required") {
            for (const Json& name : keyword.list()) {
                keyword.expect(name.is_string(), "a list of strings");
                reading.required.push_back(name.get<std::string>());
            }
        } else if (keyword.name == "additionalProperties") {
            schema.other_values = child(keyword);
        } else if (keyword.name == "propertyNames") {
            schema.keys = child(keyword);
        } else if (keyword.name == "patternProperties") {
            keyword.expect(keyword.members().size() == 1, "an object with just one pattern");
            reading.key_patterns = &keyword.value;
        } else {
            return keyword.limits("Properties", schema.member_count);
        }
        return true;
    }

    void finish(Reading& reading) {
        Schema& schema = reading.schema;
        if (!reading.branching.empty() && !reading.other.empty())
            schema.refuse(reading.other,
                          fmt::format("is not supported beside \"{0}\". Move it into the "
                                      "schemas that \"{0}\" gives",
                                      reading.branching));
        if (!reading.required.empty()) require(schema, reading.required);
        if (reading.key_patterns == nullptr) return;

        // Only keys that match are ever written, so the pattern becomes a rule for all keys.
        if (schema.properties && !schema.properties->empty())
            schema.refuse("patternProperties",
                          "is not supported beside named properties. Remove it");
        const auto& [pattern, values] =
            reading.key_patterns->get_ref<const Json::object_t&>().front();
        schema.other_values =
            schema_for(values, &schema, "/patternProperties/" + printable(pattern));
        Reading keys{add(&schema, "/patternProperties"), "", "pattern"};
        if (const Json* names = member_of(*reading.object_source, "propertyNames"))
            read(keys, *names);
        keys.schema.text.patterns.push_back(pattern);
        keys.schema.implied_types = type::string;
        finish(keys);
        schema.keys = &keys.schema;
    }

    static void require(Schema& schema, const std::vector<std::string>& names) {
        auto& properties = schema.properties ? *schema.properties : schema.properties.emplace();
        std::map<std::string, std::size_t> places;
        for (std::size_t at = 0; at < properties.size(); ++at) places[properties[at].name] = at;
        for (const std::string& name : names) {
            const auto [place, is_new] = places.try_emplace(name, properties.size());
            if (is_new) properties.push_back({name, schema.other_values});
            properties[place->second].is_required = true;
        }
    }

    void mark_tags() {
        std::map<const Schema*, std::set<std::string_view>> marked;
        for (; !unions_.empty(); unions_.pop_front()) {
            const auto [schema, tag] = unions_.front();
            const auto& name = tag->get_ref<const std::string&>();
            if (marked[schema].size() == max_tags || !marked[schema].insert(name).second) continue;
            for (Schema* branch : schema->branches) unions_.emplace_back(branch, tag);
            if (!schema->properties) continue;
            for (Schema::Property& property : *schema->properties)
                if (property.name == name) property.is_tag = true;
        }
    }

    const Json& root_;
    std::size_t room_;
    std::size_t weight_ = 0;
    std::deque<Schema> schemas_;
    std::deque<std::pair<Schema*, const Json*>> unread_;
    std::deque<std::pair<Schema*, const Json*>> unions_;  ///< Each has the name of its tag.
    std::map<const Json*, Schema*> known_;
    std::map<const Json*, std::map<std::string, const Json*>> indices_;
    const Schema* inner_id_ = nullptr;
    bool has_references_ = false;
};

}  // namespace

std::string Schema::name_of(std::string_view keyword) const {
    std::string path;
    const Schema* root = this;
    for (; root->parent != nullptr; root = root->parent) path.insert(0, root->place);
    if (keyword.empty()) return fmt::format("{} at #{}", root->place, path);
    return fmt::format("{}'s \"{}\" at #{}", root->place, printable(keyword), path);
}

void Schema::refuse(std::string_view keyword, std::string_view problem) const {
    fail("{} {}.", name_of(keyword), problem);
}

std::deque<Schema> read_schema(std::string_view text, const std::string& name, std::size_t room) {
    const Json root = parse_json(text, name, {.max_depth = 128});
    return SchemaReader(root, name, room).read_all();
}

}  // namespace coild::model::constraints
