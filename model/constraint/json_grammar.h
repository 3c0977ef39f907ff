// Turns a schema into an expression for the JSON texts that the model may write.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "model/constraint/alphabet.h"
#include "model/constraint/dialect.h"
#include "model/constraint/schema.h"

namespace coild::model::constraints {

/// Bounds for whatever a schema leaves unbounded. Higher bounds need more states.
struct Allowance {
    int open_nesting;  ///< Levels of arrays and objects, in a recursive schema or a free value.
    std::uint32_t max_length;
    std::uint32_t max_items;
    std::uint32_t indent;  ///< Spaces after a newline. With none, there are no newlines.
};

/// Strings, arrays and objects are calls. The device's stack is bounded, so a schema gets one
/// expression for each number of levels that remain. With none left, it allows no further array or
/// object.
class JsonGrammar {
public:
    static constexpr int max_nesting = 16;

    JsonGrammar(Grammar& grammar, SchemaReader& reader, const Allowance& allowance,
                Dialect dialect);

    /// In any dialect but JSON, the root must be an object.
    Expression document();

private:
    /// What stands around and between the members of an object, and how each is written.
    struct ObjectSyntax {
        Expression open, separator, close, empty;
        bool quotes_keys;  ///< If so, `open` and `separator` end in a key's opening quote.
        std::function<Expression(std::string_view name, const Schema&)> after_key;
    };

    Expression value(const Schema& schema, Types types, int levels);
    Expression typed(const Shape& shape, Types types, int levels);
    Expression listed(const Shape& shape, Types types);
    Expression constant(const Json& value);
    Expression string(const StringRules& rules);
    Expression characters(Alphabet& alphabet, const StringRules& rules);
    Expression unquoted(const StringRules& rules, std::string_view end);
    Expression tagged_value(std::string_view name, const Schema& schema);
    Expression array(const Shape& shape, int levels);
    Expression comma(Counts counts);
    ObjectSyntax object_syntax(int levels);
    ObjectSyntax argument_syntax();
    Expression object(const Shape& shape, const ObjectSyntax& syntax);
    Expression named_members(const Shape& shape, const ObjectSyntax& syntax);
    Expression free_members(const Shape& shape, const ObjectSyntax& syntax);
    Expression free_keys(const Shape& shape, const std::set<PatternRule>& patterns, bool quoted);

    Grammar& grammar_;
    SchemaReader& reader_;
    Allowance allowance_;
    Dialect dialect_;
    Alphabet escaped_, plain_;
    Expression space_;
    Expression newline_;
    Expression gap_;  ///< A space, a newline or neither.
    std::map<std::tuple<const Shapes*, Types, int>, Expression> values_;
    std::map<std::pair<const Alphabet*, StringRules>, Expression> texts_;
    std::map<StringRules, Expression> strings_;
    std::multiset<const Shapes*> open_;
};

}  // namespace coild::model::constraints
