// The part of the schema reader that checks a given key or constant against a shape.
#include <algorithm>

#include "model/constraint/regex.h"
#include "model/constraint/schema.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::constraints {

Schema SchemaReader::schema_of_key(const Json& rules, std::string_view name) {
    grammar_.spend(4);
    Schema schema;
    bool is_covered = false;
    if (const Json* properties = document_.member_of(rules, "properties")) {
        const Json* own = document_.member_of(*properties, name);
        is_covered = own != nullptr;
        if (is_covered) schema.push_back({own});
    }
    // Where dialects of regular expressions disagree on a name, it must meet both schemas.
    const Json* patterns = document_.member_of(rules, "patternProperties");
    if (patterns != nullptr && patterns->is_object()) {
        for (const auto& [source, own] : patterns->get_ref<const Json::object_t&>()) {
            if (matches({source, true}, name)) continue;
            schema.push_back({&own});
            is_covered = is_covered || matches({source}, name);
        }
    }
    const Json* other = document_.member_of(rules, "additionalProperties");
    if (other != nullptr && !is_covered) schema.push_back({other});
    return schema;
}

Schema SchemaReader::schema_of_key(const Shape& shape, std::string_view name) {
    Schema schema;
    for (const Json* rules : shape.object_rules)
        schema = std::move(schema) & schema_of_key(*rules, name);
    const auto property = shape.properties.find(name);
    return property == shape.properties.end() ? schema
                                              : std::move(schema) & property->second.schema;
}

bool SchemaReader::is_record(const Shape& shape) {
    grammar_.spend(1 + shape.object_rules.size());
    const auto is_named = [](const auto& property) { return property.second.is_named(); };
    const auto has_only_properties = [&](const Json* rules) {
        return document_.member_of(*rules, "additionalProperties") == nullptr &&
               document_.member_of(*rules, "patternProperties") == nullptr;
    };
    return std::ranges::any_of(shape.properties, is_named) ||
           (!shape.object_rules.empty() && shape.member_count.min == 0 &&
            std::ranges::all_of(shape.object_rules, has_only_properties));
}

Expression SchemaReader::texts_allowed_by(Alphabet& alphabet, PatternRule rule) const {
    try {
        return (rule.negated ? texts_lacking : texts_containing)(alphabet, rule.source, "");
    } catch (const TooLarge&) {
        throw;
    } catch (const std::runtime_error& error) {
        if (lenient_) return alphabet.any_text();
        const auto place = pattern_places_.find(rule.source);
        fail("{}{}",
             place == pattern_places_.end()
                 ? "A pattern"
                 : document_.name_of(*place->second.first, place->second.second),
             error.what());
    }
}

bool SchemaReader::matches(PatternRule rule, std::string_view text) {
    const auto [entry, is_new] = patterns_.try_emplace(rule);
    if (is_new) entry->second = texts_allowed_by(alphabet_, rule);
    return grammar_.matches(entry->second, text);
}

bool SchemaReader::allows(const Schema& schema, const Json& value) {
    return std::ranges::any_of(shapes_of(schema), [&](const Shape& shape) {
        const auto is_equal = [&](const Json* one) { return *one == value; };
        if (shape.values) grammar_.spend(shape.values->size() * (1 + steps_to_read(value)) / 4);
        return (!shape.values || std::ranges::any_of(*shape.values, is_equal)) &&
               allows(shape, value);
    });
}

/// This ignores the shape's "enum", "const" and "format".
bool SchemaReader::allows(const Shape& shape, const Json& value) {
    grammar_.spend(1);
    if ((type_of(value) & shape.types) == 0) return false;
    if (value.is_boolean()) return value == true ? shape.allows_true : shape.allows_false;
    if (value.is_number()) return shape.bounds.allow(value.get<long double>());
    if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        const auto holds = [&](PatternRule rule) { return matches(rule, text); };
        grammar_.spend(text.size() / 16);
        return shape.text.length.allow(count_characters(text)) &&
               !shape.text.excluded.contains(text) &&
               std::ranges::all_of(shape.text.patterns, holds);
    }
    if (value.is_array()) {
        for (std::size_t at = 0; at < value.size(); ++at)
            if (!allows(at < shape.first_items.size() ? shape.first_items[at] : shape.other_items,
                        value[at]))
                return false;
        return shape.item_count.allow(value.size());
    }
    if (value.is_null()) return true;
    for (const auto& [name, property] : shape.properties) {
        grammar_.spend(1 + value.size() / 4);
        if (value.contains(name) ? property.is_forbidden : property.is_required) return false;
    }
    for (const auto& [name, member] : value.get_ref<const Json::object_t&>())
        if (!allows(shape.keys, name) || !allows(schema_of_key(shape, name), member)) return false;
    return shape.member_count.allow(value.size());
}

}  // namespace coild::model::constraints
