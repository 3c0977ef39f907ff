// Turns a schema into an expression for the JSON texts that the model may write.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "model/constraint/alphabet.h"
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

    JsonGrammar(Grammar& grammar, const Allowance& allowance);

    Expression document(const Schema& schema);

private:
    Expression value(const Schema* schema, Types types, int levels);
    Expression typed(const Schema& schema, Types types, int levels);
    Expression listed(const Schema& schema, Types types, int levels);
    Expression string(const Schema& schema);
    Expression characters(const Schema& schema);
    Expression array(const Schema& schema, int levels);
    Expression record(const Schema& schema, int levels);
    Expression dictionary(const Schema& schema, int levels);
    Expression comma(Counts counts);
    Expression after_key(const Schema* schema, int levels);

    Grammar& grammar_;
    Alphabet alphabet_;
    Allowance allowance_;
    Expression space_;
    Expression newline_;
    Expression gap_;  ///< A space, a newline or neither.
    Schema anything_;
    std::map<std::tuple<const Schema*, Types, int>, std::optional<Expression>> values_;
    std::map<StringRules, Expression> strings_;
    std::multiset<const Schema*> open_;
    std::set<const Schema*> checked_;
};

}  // namespace coild::model::constraints
