// Works out the logic of a JSON Schema. "allOf" and "$ref" merge rules, "anyOf" gives several
// shapes, and "not", "oneOf" and "if" narrow a shape until none of its values is valid under a
// negated schema. Every value of a shape is valid, but some valid values may have no shape.
#pragma once

#include "model/constraint/alphabet.h"
#include "model/constraint/shape.h"

namespace coild::model::constraints {

class SchemaReader {
public:
    static constexpr std::size_t max_subschemas = 16'384, max_shapes = 1024, max_depth = 128;

    /// A `lenient` reader ignores the rules that it cannot enforce. A strict one throws.
    SchemaReader(SchemaDocument& document, bool lenient) : document_(document), lenient_(lenient) {}

    SchemaDocument& document() const { return document_; }

    /// Equal schemas give the same object.
    const Shapes& shapes_of(const Schema& schema);

    /// What the value of this property must meet.
    Schema schema_of_key(const Shape& shape, std::string_view name);

    /// Whether the shape's objects have only named properties, or else free keys.
    bool is_record(const Shape& shape);

    bool allows(const Shape& shape, const Json& value);
    bool allows(const Schema& schema, const Json& value);

    /// The texts that meet the rule.
    Expression texts_allowed_by(Alphabet& alphabet, PatternRule rule) const;

    /// The work so far, as Grammar counts it.
    std::size_t steps() const { return grammar_.steps(); }

    /// Names a keyword for which no value was found, if there was one.
    std::string obstacle() const;

private:
    static constexpr std::size_t max_nested_readings = 8;

    /// The schemas that are being applied to the same value, from the innermost outwards.
    struct Path {
        const Json* json;
        const Path* outer;
        std::size_t depth;
    };

    // In schema.cpp.
    const Shapes* find_shapes(const Schema& schema);
    Schema simplified(const Schema& schema);
    Path enter(const Json& json, const Path* outer) const;
    void apply(Shapes& shapes, const Json& json, const Path* outer);
    bool apply_logic(Shapes& shapes, const Keyword& keyword, const Path& path);
    void apply_branches(Shapes& shapes, const Keyword& keyword, const Path& path);
    void apply_condition(Shapes& shapes, const Keyword& keyword, const Path& path);
    void apply_rule(Shape& shape, const Keyword& keyword);
    bool apply_number_rule(Shape& shape, const Keyword& keyword);
    bool apply_string_rule(Shape& shape, const Keyword& keyword);
    bool apply_array_rule(Shape& shape, const Keyword& keyword);
    bool apply_object_rule(Shape& shape, const Keyword& keyword);
    Shapes with_postponed_rules(Shapes shapes);
    Shapes with_dependency(Shape shape, const Shape::Postponed& dependency, bool may_split);
    Shape copy_of(const Shape& shape);

    // In schema_values.cpp.
    Schema schema_of_key(const Json& rules, std::string_view name);
    bool matches(PatternRule rule, std::string_view text);

    // In schema_negation.cpp.
    class NegationSearch;
    Shapes without(const Shape& shape, const Json& negated, const Path* outer);

    SchemaDocument& document_;
    bool lenient_;
    Grammar grammar_;  ///< For testing constants against patterns. It also counts the work.
    Alphabet alphabet_{grammar_, Alphabet::Encoding::utf8};
    std::map<PatternRule, Expression> patterns_;
    std::map<std::string_view, std::pair<const Json*, std::string_view>> pattern_places_;
    std::map<Schema, std::optional<Shapes>> shapes_;  ///< Absent while they are worked out.
    std::size_t nesting_ = 0;                         ///< How many are being worked out.
    std::optional<Shape::Postponed> obstacle_;
};

}  // namespace coild::model::constraints
