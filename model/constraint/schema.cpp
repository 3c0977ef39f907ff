#include "model/constraint/schema.h"

#include <algorithm>
#include <cmath>

#include "model/io/error.h"

namespace coild::model::constraints {
namespace {

// Once there are this many shapes, a dependency or a negation no longer splits a shape in two.
constexpr std::size_t max_split_shapes = 16;

/// The standard has a validator ignore any other keyword.
bool is_assertion(std::string_view name) {
    static const std::set<std::string_view> names{"$dynamicRef",
                                                  "$recursiveRef",
                                                  "$ref",
                                                  "additionalProperties",
                                                  "allOf",
                                                  "anyOf",
                                                  "const",
                                                  "contains",
                                                  "dependencies",
                                                  "dependentRequired",
                                                  "dependentSchemas",
                                                  "discriminator",
                                                  "enum",
                                                  "exclusiveMaximum",
                                                  "exclusiveMinimum",
                                                  "format",
                                                  "if",
                                                  "items",
                                                  "maxItems",
                                                  "maxLength",
                                                  "maxProperties",
                                                  "maximum",
                                                  "minItems",
                                                  "minLength",
                                                  "minProperties",
                                                  "minimum",
                                                  "multipleOf",
                                                  "not",
                                                  "oneOf",
                                                  "pattern",
                                                  "patternProperties",
                                                  "prefixItems",
                                                  "properties",
                                                  "propertyNames",
                                                  "required",
                                                  "type",
                                                  "unevaluatedItems",
                                                  "unevaluatedProperties",
                                                  "uniqueItems"};
    return names.contains(name);
}

/// Subschemas are paid for when they are read, so only constants and lists of names count in full.
std::size_t steps_to_apply(std::string_view keyword, const Json& value) {
    const bool is_constant = keyword == "const" || keyword == "enum";
    const std::uint32_t levels = is_constant                       ? max_schema_depth
                                 : keyword.starts_with("dependen") ? 2
                                                                   : 1;
    return std::max(value.size(), steps_to_read(value, levels));
}

/// An integer beyond 64 bits is parsed as a double, and has lost digits.
bool has_rounded_integer(const Json& value) {
    if (value.is_structured()) return std::ranges::any_of(value, has_rounded_integer);
    return value.is_number_float() && std::abs(value.get<double>()) >= 0x1p63;
}

Shape::Postponed postponed(const Keyword& keyword, const Json& value, Types types = type::any) {
    return {&keyword.schema, &keyword.name, &value, types};
}

/// Reads `min<suffix>` or `max<suffix>`, if the keyword is one of them.
bool apply_count(const Keyword& keyword, std::string_view suffix, Counts& counts) {
    if (keyword.name.size() != 3 + suffix.size() || !keyword.name.ends_with(suffix)) return false;
    counts.narrow(keyword.name.starts_with("min") ? Counts{keyword.count()}
                                                  : Counts{0, keyword.count()});
    return true;
}

void append(Shapes& all, Shapes more) {
    std::erase_if(more, [](const Shape& shape) { return shape.kinds() == 0; });
    std::ranges::move(more, std::back_inserter(all));
    if (all.size() > SchemaReader::max_shapes)
        throw TooLarge(SchemaReader::max_shapes, "alternatives for one value");
}

}  // namespace

const Shapes& SchemaReader::shapes_of(const Schema& schema) {
    static const Shapes none;
    const Shapes* shapes = find_shapes(schema);
    return shapes == nullptr ? none : *shapes;
}

/// It is null if the answer depends on itself, or on too long a chain of others.
const Shapes* SchemaReader::find_shapes(const Schema& schema) {
    const Schema terms = simplified(schema);
    if (const auto known = shapes_.find(terms); known != shapes_.end()) {
        const std::optional<Shapes>& shapes = known->second;
        return shapes ? &*shapes : nullptr;
    }
    if (nesting_ >= max_nested_readings) return nullptr;
    if (shapes_.size() == max_subschemas) throw TooLarge(max_subschemas, "subschemas");
    std::optional<Shapes>& entry = shapes_[terms];

    ++nesting_;
    Shapes shapes(1);
    for (const auto [json, negated] : terms) {
        if (!negated) apply(shapes, *json, nullptr);
        if (negated)
            for (Shape& shape : shapes) shape.negations.push_back({nullptr, nullptr, json});
    }
    Shapes result = with_postponed_rules(shapes);
    --nesting_;
    return &entry.emplace(lenient_ && result.empty() ? std::move(shapes) : std::move(result));
}

/// Follows the terms that are only references, and drops those that say nothing or are repeated.
Schema SchemaReader::simplified(const Schema& schema) {
    const auto assertions = [&](const Json& json) -> std::ptrdiff_t {
        if (!json.is_object()) return json == true ? 0 : 2;
        if (document_.is_bare_reference(json)) return 1;
        grammar_.spend(1 + json.size() / 4);
        return std::ranges::count_if(json.get_ref<const Json::object_t&>(),
                                     [](const auto& member) { return is_assertion(member.first); });
    };
    Schema terms;
    std::set<Term> seen;
    for (Term term : schema) {
        for (std::size_t step = 0; step < max_depth && assertions(*term.json) == 1; ++step) {
            const Json* target = document_.referent(*term.json);
            if (target == nullptr) break;
            term.json = target;
        }
        if ((term.negated || assertions(*term.json) != 0) && seen.insert(term).second)
            terms.push_back(term);
    }
    return terms;
}

SchemaReader::Path SchemaReader::enter(const Json& json, const Path* outer) const {
    for (const Path* path = outer; path != nullptr; path = path->outer) {
        if (path->json == &json)
            document_.refuse(
                json, "",
                "refers to itself with no array or object in between. Remove that \"$ref\"");
    }
    const std::size_t depth = outer == nullptr ? 1 : outer->depth + 1;
    if (depth > max_depth) throw TooLarge(max_depth, "schemas inside one another");
    return {&json, outer, depth};
}

Shape SchemaReader::copy_of(const Shape& shape) {
    grammar_.spend(16 + 2 * shape.properties.size() + shape.first_items.size() +
                   shape.text.excluded.size() + shape.text.patterns.size() +
                   shape.text.formats.size() +
                   (shape.negations.size() + shape.dependencies.size() + shape.unsupported.size() +
                    shape.tags.size() + shape.object_rules.size() +
                    (shape.values ? shape.values->size() : 0)) /
                       8);
    return shape;
}

void SchemaReader::apply(Shapes& shapes, const Json& json, const Path* outer) {
    if (json == false) shapes.clear();
    if (json.is_boolean() || (lenient_ && !json.is_object())) return;
    if (!json.is_object())
        document_.refuse(json, "",
                         "must be an object, true or false, not " + printable(dump_json(json)));
    const Path path = enter(json, outer);
    const bool is_bare = document_.is_bare_reference(json);
    for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
        grammar_.spend(1);
        if (!is_assertion(name) || (is_bare && name != "$ref")) continue;
        grammar_.spend(std::max<std::size_t>(shapes.size(), 1) * (1 + steps_to_apply(name, value)));
        const Keyword keyword{document_, json, name, value};
        try {
            if (apply_logic(shapes, keyword, path)) continue;
            for (Shape& shape : shapes) apply_rule(shape, keyword);
        } catch (const TooLarge&) {
            throw;
        } catch (const std::runtime_error&) {
            if (!lenient_) throw;
            grammar_.spend(document_.steps_per_error());
        }
    }
}

bool SchemaReader::apply_logic(Shapes& shapes, const Keyword& keyword, const Path& path) {
    const std::string& name = keyword.name;
    if (name == "$ref") {
        const Json* target = document_.referent(keyword.schema);
        keyword.expect(target != nullptr, "a place in the same schema, such as \"#/$defs/Name\"");
        apply(shapes, *target, &path);
    } else if (name == "allOf") {
        for (const Json& part : keyword.list()) apply(shapes, part, &path);
    } else if (name == "anyOf" || name == "oneOf") {
        apply_branches(shapes, keyword, path);
    } else if (name == "if") {
        apply_condition(shapes, keyword, path);
    } else if (name == "not") {
        if (simplified({{&keyword.value}}).empty()) shapes.clear();
        for (Shape& shape : shapes) shape.negations.push_back(postponed(keyword, keyword.value));
    } else {
        return false;
    }
    return true;
}

void SchemaReader::apply_branches(Shapes& shapes, const Keyword& keyword, const Path& path) {
    keyword.expect(!keyword.list().empty(), "a list of one schema or more");
    Shapes all;
    for (const Json& branch : keyword.list()) {
        Shapes own;
        for (const Shape& shape : shapes) own.push_back(copy_of(shape));
        apply(own, branch, &path);
        if (keyword.name == "oneOf") {
            grammar_.spend(own.size() * keyword.value.size());
            for (Shape& shape : own)
                for (const Json& other : keyword.list())
                    if (&other != &branch) shape.negations.push_back(postponed(keyword, other));
        }
        append(all, std::move(own));
    }
    shapes = std::move(all);
}

void SchemaReader::apply_condition(Shapes& shapes, const Keyword& keyword, const Path& path) {
    const Json* then = document_.member_of(keyword.schema, "then");
    const Json* otherwise = document_.member_of(keyword.schema, "else");
    if (then == nullptr && otherwise == nullptr) return;
    Shapes others;
    for (const Shape& shape : shapes)
        others.emplace_back(copy_of(shape)).negations.push_back(postponed(keyword, keyword.value));
    if (otherwise != nullptr) apply(others, *otherwise, &path);
    apply(shapes, keyword.value, &path);
    if (then != nullptr) apply(shapes, *then, &path);
    append(others, std::move(shapes));
    shapes = std::move(others);
}

void SchemaReader::apply_rule(Shape& shape, const Keyword& keyword) {
    const std::string& name = keyword.name;
    if (name == "type") {
        shape.types &= keyword.types();
        shape.has_type = true;
    } else if (name == "enum" || name == "const") {
        if (has_rounded_integer(keyword.value))
            keyword.refuse("has a number of 2^63 or more, which is not supported. Use a string");
        std::vector<const Json*> values;
        if (name == "const") values.push_back(&keyword.value);
        if (name == "enum")
            for (const Json& value : keyword.list()) values.push_back(&value);
        if (shape.values) {
            grammar_.spend(steps_to_apply(name, keyword.value) * shape.values->size() / 4);
            std::erase_if(values, [&, &earlier = *shape.values](const Json* value) {
                return std::ranges::none_of(earlier,
                                            [&](const Json* one) { return *one == *value; });
            });
        }
        shape.values = std::move(values);
    } else if (name == "discriminator") {
        const Json* tag = document_.member_of(keyword.value, "propertyName");
        if (tag != nullptr && tag->is_string())
            shape.tags.push_back(tag->get_ref<const std::string&>());
    } else if (apply_number_rule(shape, keyword)) {
        shape.implied_types |= type::number;
    } else if (apply_string_rule(shape, keyword)) {
        shape.implied_types |= type::string;
    } else if (apply_array_rule(shape, keyword)) {
        shape.implied_types |= type::array;
    } else if (apply_object_rule(shape, keyword)) {
        shape.implied_types |= type::object;
    } else {
        shape.unsupported.push_back(postponed(keyword, keyword.value));
    }
}

bool SchemaReader::apply_number_rule(Shape& shape, const Keyword& keyword) {
    const std::string& name = keyword.name;
    const bool is_low = name.ends_with("inimum");
    if (name == "multipleOf") {
        if (keyword.number() == 1)
            shape.types &= ~type::fraction;
        else
            shape.unsupported.push_back(postponed(keyword, keyword.value, type::number));
        return true;
    }
    if (!is_low && !name.ends_with("aximum")) return false;
    const bool is_exclusive = name.starts_with("exclusive");
    // In draft 4, "exclusiveMinimum" is a flag for the "minimum" beside it.
    const Json* value = &keyword.value;
    if (is_exclusive && value->is_boolean())
        value = *value == true ? document_.member_of(keyword.schema, is_low ? "minimum" : "maximum")
                               : nullptr;
    if (value == nullptr) return true;
    shape.bounds.narrow(is_low, is_exclusive,
                        Keyword{document_, keyword.schema, name, *value}.number());
    return true;
}

bool SchemaReader::apply_string_rule(Shape& shape, const Keyword& keyword) {
    if (keyword.name == "pattern") {
        shape.text.patterns.insert({keyword.text()});
        pattern_places_.try_emplace(keyword.text(), &keyword.schema, keyword.name);
    } else if (keyword.name == "format") {
        shape.text.formats.insert(keyword.text());
    } else {
        return apply_count(keyword, "Length", shape.text.length);
    }
    return true;
}

bool SchemaReader::apply_array_rule(Shape& shape, const Keyword& keyword) {
    const std::string& name = keyword.name;
    const auto apply_to_rest = [&](std::size_t first, const Json* rest) {
        if (rest == nullptr) return;
        shape.spell_out_items(first);
        for (std::size_t at = first; at < shape.first_items.size(); ++at)
            shape.first_items[at].push_back({rest});
        shape.other_items.push_back({rest});
        grammar_.spend(shape.first_items.size() * shape.other_items.size());
    };
    if (name == "prefixItems" || (name == "items" && keyword.value.is_array())) {
        const Json::array_t& items = keyword.list();
        grammar_.spend(items.size() * shape.other_items.size());
        shape.spell_out_items(items.size());
        shape.tuple_size = std::max(shape.tuple_size, static_cast<std::uint32_t>(items.size()));
        for (std::size_t at = 0; at < items.size(); ++at)
            shape.first_items[at].push_back({&items[at]});
        if (name == "items")
            apply_to_rest(items.size(), document_.member_of(keyword.schema, "additionalItems"));
    } else if (name == "items") {
        const Json* prefix = document_.member_of(keyword.schema, "prefixItems");
        apply_to_rest(prefix == nullptr ? 0 : prefix->size(), &keyword.value);
    } else if (name == "uniqueItems" || name == "contains" || name == "unevaluatedItems") {
        const bool is_off = keyword.value == (name != "uniqueItems") && name != "contains";
        if (!is_off) shape.unsupported.push_back(postponed(keyword, keyword.value, type::array));
    } else {
        return apply_count(keyword, "Items", shape.item_count);
    }
    return true;
}

bool SchemaReader::apply_object_rule(Shape& shape, const Keyword& keyword) {
    const std::string& name = keyword.name;
    if (name == "properties") {
        for (const auto& member : keyword.members()) {
            std::size_t& rank = shape.properties[member.first].rank;
            rank = std::min(rank, shape.ranked_properties++);
        }
    } else if (name == "patternProperties") {
        for (const auto& member : keyword.members())
            pattern_places_.try_emplace(member.first, &keyword.schema, name);
    } else if (name == "required") {
        if (keyword.value.is_boolean()) return true;  // That is draft 3's, which is often left in.
        for (const Json& key : keyword.list()) {
            keyword.expect(key.is_string(), "a list of strings");
            shape.require(key.get_ref<const std::string&>());
        }
        return true;
    } else if (name == "propertyNames") {
        shape.keys.push_back({&keyword.value});
        return true;
    } else if (name.starts_with("dependen")) {
        for (const auto& [key, value] : keyword.members())
            shape.dependencies.push_back({&keyword.schema, &key, &value});
        return true;
    } else if (name == "unevaluatedProperties") {
        if (keyword.value != true)
            shape.unsupported.push_back(postponed(keyword, keyword.value, type::object));
        return true;
    } else if (name != "additionalProperties") {
        return apply_count(keyword, "Properties", shape.member_count);
    }
    if (std::ranges::count(shape.object_rules, &keyword.schema) == 0)
        shape.object_rules.push_back(&keyword.schema);
    return true;
}

/// Applies each shape's dependencies and negations, and refuses its unsupported keywords.
Shapes SchemaReader::with_postponed_rules(Shapes shapes) {
    Shapes done;
    std::ranges::reverse(shapes);
    while (!shapes.empty()) {
        Shape shape = std::move(shapes.back());
        shapes.pop_back();
        grammar_.spend(4 + shape.tags.size() + (shape.values ? shape.values->size() / 8 : 0));
        // Strictly, a schema with "properties" and no "type" allows any value that is not an
        // object. Its author means an object, so only that is written.
        if (!shape.has_type && !shape.values && (shape.types & shape.implied_types) != 0)
            shape.types &= shape.implied_types;
        for (const std::string_view tag : std::exchange(shape.tags, {}))
            if (shape.properties.contains(tag)) shape.require(tag);
        const Types kinds = shape.kinds();
        if (kinds == 0) continue;

        const bool may_split = shapes.size() + done.size() < max_split_shapes;
        Shapes next;
        if (!shape.dependencies.empty()) {
            const Shape::Postponed dependency = shape.dependencies.back();
            shape.dependencies.pop_back();
            next = with_dependency(std::move(shape), dependency, may_split);
        } else if (!shape.negations.empty()) {
            const Shape::Postponed negated = shape.negations.back();
            shape.negations.pop_back();
            next = without(shape, *negated.value, nullptr);
            if (next.empty() && negated.schema != nullptr) obstacle_ = negated;
            if (!may_split && next.size() > 1) next.resize(1);
        } else {
            for (const Shape::Postponed& rule : shape.unsupported) {
                const bool is_moot = *rule.keyword == "uniqueItems" && shape.item_count.max <= 1;
                if (!lenient_ && !is_moot && (kinds & rule.types) != 0)
                    document_.refuse(
                        *rule.schema, *rule.keyword,
                        "is not supported. Remove it, and check that rule in the client");
            }
            done.push_back(std::move(shape));
        }
        std::move(next.rbegin(), next.rend(), std::back_inserter(shapes));
    }
    return done;
}

/// Splits a shape in two: one that meets the property's dependency, and one without the property.
Shapes SchemaReader::with_dependency(Shape shape, const Shape::Postponed& dependency,
                                     bool may_split) {
    const std::string& name = *dependency.keyword;
    Shapes shapes;
    bool is_free = false;
    if (shape.properties.contains(name) && shape.properties[name].is_named()) {
        shapes.push_back(copy_of(shape));
        is_free = dependency.value->is_array();
        if (!is_free) apply(shapes, *dependency.value, nullptr);
        for (std::size_t at = 0; dependency.value->is_array() && at < dependency.value->size();
             ++at) {
            const Keyword other{document_, *dependency.schema, name, (*dependency.value)[at]};
            if (lenient_ && !other.value.is_string()) continue;
            is_free = is_free && shapes.front().properties[other.text()].is_required;
            shapes.front().require(other.text());
        }
        std::erase_if(shapes, [](const Shape& one) { return one.kinds() == 0; });
    }
    shape.forbid(name);
    if (shapes.empty() || (may_split && !is_free)) shapes.push_back(std::move(shape));
    return shapes;
}

std::string SchemaReader::obstacle() const {
    return obstacle_ ? document_.name_of(*obstacle_->schema, *obstacle_->keyword) : "";
}

}  // namespace coild::model::constraints
