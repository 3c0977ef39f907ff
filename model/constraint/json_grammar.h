// The JSON texts that are written for a schema.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "model/constraint/alphabet.h"
#include "model/constraint/schema.h"

namespace coild::model::constraints {

/// How much to allow of what a schema leaves open. Each costs states.
struct Allowance {
    int open_nesting;  ///< Levels of arrays and objects, in a recursive schema or a free value.
    std::uint32_t max_length;
    std::uint32_t max_items;
    std::uint32_t indent;  ///< Spaces after a newline. With none, there are no newlines.
};

/// Strings, arrays and objects are calls. A stack cannot be unbounded on the device, so a schema
/// has an expression for each number of levels that are left, and recursion runs out at the last.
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
