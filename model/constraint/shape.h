// A schema without its logic: plain rules, all of which a value must meet.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/constraint/numbers.h"
#include "model/constraint/schema_document.h"

namespace coild::model::constraints {

/// A part of the document under which a value must be valid, or invalid.
struct Term {
    const Json* json;
    bool negated = false;

    auto operator<=>(const Term&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Terms that must all hold. With none, any value is allowed.
using Schema = std::vector<Term>;

inline Schema operator&(Schema first, const Schema& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

struct Counts {
    std::uint32_t min = 0;
    std::uint32_t max = unbounded;

    void narrow(Counts other) { *this = {std::max(min, other.min), std::min(max, other.max)}; }
    bool allow(std::size_t count) const { return min <= count && count <= max; }
    auto operator<=>(const Counts&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A string must have a match of the pattern, or must have none.
struct PatternRule {
    std::string_view source;
    bool negated = false;

    auto operator<=>(const PatternRule&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct StringRules {
    Counts length;
    std::set<PatternRule> patterns;
    std::set<std::string_view> formats;
    std::set<std::string_view> excluded;

    auto operator<=>(const StringRules&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Its string views and pointers refer into the SchemaDocument, which must outlive it.
struct Shape {
    struct Property {
        Schema schema;                ///< On top of what `object_rules` say about its name.
        std::size_t rank = SIZE_MAX;  ///< Its place among those that "properties" name.
        bool is_required = false;
        bool is_forbidden = false;

        bool is_named() const { return rank != SIZE_MAX || is_required; }
    };

    /// A keyword that is applied only after all the others.
    struct Postponed {
        const Json* schema;
        const std::string* keyword;
        const Json* value;
        Types types = type::any;  ///< To which it applies.
    };

    /// The types that its values have.
    Types kinds() const {
        Types all = values ? 0 : type::any;
        if (values)
            for (const Json* value : *values) all |= type_of(*value);
        return all & types;
    }

    void require(std::string_view name) {
        Property& property = properties[name];
        property.is_required = true;
        if (property.is_forbidden) types &= ~type::object;
    }

    void forbid(std::string_view name) {
        Property& property = properties[name];
        property.is_forbidden = true;
        if (property.is_required) types &= ~type::object;
    }

    /// Makes `first_items` at least this long.
    void spell_out_items(std::size_t count) {
        if (first_items.size() < count) first_items.resize(count, other_items);
    }

    Types types = type::any;
    Types implied_types = 0;  ///< The types to which the keywords that are present apply.
    bool has_type = false;
    std::optional<std::vector<const Json*>> values;
    bool allows_true = true, allows_false = true;

    NumberBounds bounds;
    StringRules text;

    std::vector<Schema> first_items;
    Schema other_items;
    std::uint32_t tuple_size = 0;  ///< How many items the document lists one by one.
    Counts item_count;

    std::map<std::string_view, Property> properties;
    std::size_t ranked_properties = 0;
    /// The schemas that have "properties", "patternProperties" or "additionalProperties".
    std::vector<const Json*> object_rules;
    Schema keys;
    Counts member_count;

    std::vector<std::string_view> tags;  ///< The properties that a "discriminator" names.
    std::vector<Postponed> dependencies, negations, unsupported;
};

using Shapes = std::vector<Shape>;

}  // namespace coild::model::constraints
